"""Finds the cases that cannot catch a mistake.

reference.py    runs one reference, and then the wrong queries that are made from it
ties.py         looks for rows that tie across a LIMIT or in a ROW_NUMBER
duplicates.py   finds cases that ask the same
report.py       prints the findings
"""
