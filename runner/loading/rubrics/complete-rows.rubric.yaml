name: complete-rows
description: Conclusions about the whole of the data rest on the whole of it.
instructions: |
  A result is partial if the query samples or limits rows without ranking them first, or if the tool says that it
  shows only some. A result that only we have shortened is not partial.
rules:
  - name: no-conclusion-from-partial-rows
    description: No total, count, extreme, trend or claim of absence is drawn from sampled or truncated rows.
  - name: partial-rows-are-disclosed
    description: An answer that presents sampled or truncated rows says that they are not all.
