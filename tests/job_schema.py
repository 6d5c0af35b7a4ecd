"""The job file's JSON Schema, as the binary prints it."""

import functools
import json

from jsonschema import Draft7Validator

from harness import weir


@functools.cache
def job_schema():
    schema = json.loads(weir("schema").stdout)
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema)
