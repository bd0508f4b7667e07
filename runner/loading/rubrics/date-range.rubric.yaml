name: date-range
description: The dates that the final query covers are the dates that the question means.
instructions: |
  First work out the first and last day that the question means, counting from the day on which it was asked.
  Then work out the days that the final query covers, and compare. A question with no period keeps the rules.
rules:
  - name: right-period
    description: The range is not off by a period, as with this quarter for last quarter, or the wrong year.
  - name: right-boundaries
    description: The range takes in all of its first and last days, and nothing from the periods on either side.
  - name: right-calendar
    description: A fiscal period follows the fiscal calendar that the case or trace gives, and a calendar period does not.
