"""Past decisions in a table with a row for each person."""

from evenhand.evaluation.people.analysis import PeopleAnalysis as PeopleAnalysis
