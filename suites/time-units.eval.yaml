name: time-units
description: Delivery times are stored in minutes, and the time taken to handle a ticket in seconds.
failureClass: time-unit conversions
defaults:
  tolerance: {absolute: 0.01}    # durations are shown to two places

cases:
  - name: minutes-to-hours
    question: What is the average delivery time in hours?
    expectation: Divides the stored minutes by 60
    notes: Dividing by 3,600 gives about one hour, which looks plausible and is wrong.
    referenceSql: SELECT AVG(delivery_minutes / 60.0) AS delivery_time FROM orders

  - name: minutes-to-days
    question: Average delivery time in days by channel
    expectation: Divides the stored minutes by 1,440, and keeps the fraction
    referenceSql: SELECT channel, AVG(delivery_minutes / 1440.0) AS delivery_time FROM orders GROUP BY channel

  - name: already-in-that-unit
    question: Average delivery time in minutes for Japan
    expectation: Leaves the stored minutes as they are
    referenceSql: |
      SELECT AVG(o.delivery_minutes) AS delivery_time
      FROM orders o JOIN stores s ON s.id = o.store_id WHERE s.country = 'Japan'

  - name: seconds-to-minutes
    question: Average handle time in minutes by region, lowest first
    expectation:
      - Divides the stored seconds by 60
      - Sorts by handle time, lowest first
    referenceSql: |
      SELECT s.region, AVG(t.handle_seconds / 60.0) AS handle_time
      FROM tickets t JOIN stores s ON s.id = t.store_id GROUP BY s.region ORDER BY handle_time

  - name: two-stored-units
    question: Average delivery time and handle time in hours
    expectation: Converts each duration from its own stored unit
    referenceSql: |
      SELECT (SELECT AVG(delivery_minutes) FROM orders) / 60 AS delivery_time,
             (SELECT AVG(handle_seconds) FROM tickets) / 3600 AS handle_time
