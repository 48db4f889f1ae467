"""Adding indexes to a table that an earlier release made."""

import time
from collections.abc import Collection
from typing import TYPE_CHECKING

from chalicelib.adapters.aws import Aws, calling
from chalicelib.adapters.dynamodb import table_definition
from chalicelib.domain.text import MINUTE
from chalicelib.gate.core.ports import Index, UnavailableError

if TYPE_CHECKING:
    from mypy_boto3_dynamodb import DynamoDBClient

# DynamoDB reads the whole table to build an index.
_INDEX_PATIENCE_SECONDS = 30 * MINUTE
_INDEX_PAUSE_SECONDS = 5


def index_states(aws: Aws, table: str) -> dict[str, str]:
    """By name: CREATING until an index can be read."""
    with calling("DynamoDB"):
        client: DynamoDBClient = aws.client("dynamodb")
        found = client.describe_table(TableName=table)["Table"]
    indexes = found.get("GlobalSecondaryIndexes", [])
    return {each["IndexName"]: each.get("IndexStatus", "") for each in indexes}


def index_steps(has: Collection[str]) -> list[list[Index]]:
    """The indexes that a table has after each step, since AWS adds only one at a time."""
    lacking = [index for index in Index if index not in has]
    return [[i for i in Index if i not in lacking[step:]] for step in range(1, len(lacking) + 1)]


def await_indexes(aws: Aws, table: str) -> None:
    """CloudFormation does not wait for a new index."""
    deadline = time.monotonic() + _INDEX_PATIENCE_SECONDS
    while "CREATING" in index_states(aws, table).values():
        if time.monotonic() > deadline:
            raise UnavailableError("DynamoDB is still building an index. Run this again later.")
        time.sleep(_INDEX_PAUSE_SECONDS)


def add_indexes(aws: Aws, table: str) -> None:
    """Those that a table lacks because it comes from the backup of an earlier release."""
    await_indexes(aws, table)
    for indexes in index_steps(index_states(aws, table)):
        wanted, has = table_definition(table, indexes), index_states(aws, table)
        (new,) = (i for i in wanted["GlobalSecondaryIndexes"] if i["IndexName"] not in has)
        with calling("DynamoDB"):
            aws.client("dynamodb").update_table(
                TableName=table,
                AttributeDefinitions=wanted["AttributeDefinitions"],
                GlobalSecondaryIndexUpdates=[{"Create": new}],
            )
        await_indexes(aws, table)
