"""The catalogue that every table joins."""

from sqlalchemy import MetaData

metadata = MetaData()
