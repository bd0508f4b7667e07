# The rubric of every case that has an expectation and names no other.
#
# Each behavior needs a quote from the trace, and nothing can be quoted from what did not happen. So word
# "Does not add up the sample" by what happens in its place: "Runs a new query over all orders, and does not
# add up the sample". Where nothing need happen in its place, use a rule rubric or forbiddenTools.
name: graded
description: Grades the whole trace from 0 to 3 against the expected behaviors.
instructions: |
  A behavior is satisfied by what the agent did and finally delivered, and not by what it said it would do or
  claims to have done. For a behavior of a query, cite the query that gave the final result, and not an earlier try.
  Any correct way of doing what is expected counts. Style and length do not, unless a behavior names them.
passScore: 3
