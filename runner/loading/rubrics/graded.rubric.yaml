name: graded
description: Grades the whole trace from 0 to 3 against the case's expectation.
