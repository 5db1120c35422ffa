import os
import uuid

import pytest
from school import School
from sqlalchemy import create_engine, make_url

from essay_scoring import Recipe


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request):
    """The address of a new database, or None for SQLite. `.ci/run` starts a PostgreSQL, and sets the variable."""
    if request.param == "sqlite":
        yield None
        return
    server = os.environ.get("ESSAY_SCORING_TEST_DATABASE") or pytest.skip("ESSAY_SCORING_TEST_DATABASE is not set.")
    name, address = f"test_{uuid.uuid4().hex}", make_url(server)
    with create_engine(address.set(drivername="postgresql+psycopg"), isolation_level="AUTOCOMMIT").connect() as db:
        db.exec_driver_sql(f"CREATE DATABASE {name}")
        yield address.set(database=name).render_as_string(hide_password=False)
        db.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def school(small_encoder):
    with School("school", Recipe.frozen(encoder=small_encoder)) as school:
        yield school


@pytest.fixture
def either_school(small_encoder, database):
    with School("school", Recipe.frozen(encoder=small_encoder), database=database) as school:
        yield school
