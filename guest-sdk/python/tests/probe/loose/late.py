"""A module of a namespace package that nothing imports during the build."""

GREETING = "imported late"
