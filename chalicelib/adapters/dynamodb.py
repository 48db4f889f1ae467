"""The store on one DynamoDB table."""

import time
import zlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from botocore.exceptions import ClientError

from chalicelib.adapters.aws import Aws, calling, error_code
from chalicelib.gate.core.ports import (
    Change,
    Effect,
    Entry,
    Index,
    Key,
    Listing,
    Page,
    Row,
    UnavailableError,
)

if TYPE_CHECKING:
    from mypy_boto3_dynamodb import DynamoDBClient

Item: TypeAlias = dict[str, Any]

_KEYS_PER_BATCH = 100
_BATCH_TRIES = 6

# A write is billed by the KB. A smaller body fits in one with its keys, and is left readable.
_PACK_ABOVE_CHARS = 768


def table_definition(name: str, indexes: Sequence[Index] = tuple(Index)) -> dict[str, Any]:
    """The arguments of CreateTable. Most indexes hold only keys, since each row is read again."""

    def schema(index: Index | None) -> list[dict[str, str]]:
        partition, sort = _attributes(index)
        return [
            {"AttributeName": partition, "KeyType": "HASH"},
            {"AttributeName": sort, "KeyType": "RANGE"},
        ]

    return {
        "TableName": name,
        "BillingMode": "PAY_PER_REQUEST",
        "KeySchema": schema(None),
        "AttributeDefinitions": [
            {"AttributeName": attribute, "AttributeType": "S"}
            for index in (None, *indexes)
            for attribute in _attributes(index)
        ],
        "GlobalSecondaryIndexes": [
            {
                "IndexName": index.value,
                "KeySchema": schema(index),
                "Projection": {"ProjectionType": "INCLUDE", "NonKeyAttributes": ["summary"]}
                if index is Index.SUMMARY
                else {"ProjectionType": "KEYS_ONLY"},
            }
            for index in indexes
        ],
    }


class DynamoStore:
    def __init__(self, aws: Aws, table: str) -> None:
        self._aws = aws
        self._table = table

    @property
    def _client(self) -> "DynamoDBClient":
        client: DynamoDBClient = self._aws.client("dynamodb")
        return client

    def read(self, keys: Sequence[Key]) -> Mapping[Key, Row]:
        batches = (keys[at : at + _KEYS_PER_BATCH] for at in range(0, len(keys), _KEYS_PER_BATCH))
        with calling("DynamoDB"):
            rows = [_row(item) for batch in batches for item in self._read_batch(batch)]
        return {row.key: row for row in rows}

    def list(self, listing: Listing) -> Page:
        partition, sort = _attributes(listing.index)
        low, high = listing.after, listing.until
        if listing.descending:
            low, high = high, low
        if low and high and low > high:
            return Page([], None)  # DynamoDB would take this for a mistake.
        bounds = {name: {"S": at} for name, at in ((":low", low), (":high", high)) if at}
        condition = {
            (): "",
            (":low",): f" AND {sort} >= :low",
            (":high",): f" AND {sort} <= :high",
            (":low", ":high"): f" AND {sort} BETWEEN :low AND :high",
        }[tuple(bounds)]
        source: Item = {"IndexName": listing.index} if listing.index else {"ConsistentRead": True}
        with calling("DynamoDB"):
            reply = self._client.query(
                TableName=self._table,
                KeyConditionExpression=f"{partition} = :partition{condition}",
                ExpressionAttributeValues={":partition": {"S": listing.partition}, **bounds},
                ScanIndexForward=not listing.descending,
                # The bounds are inclusive, so the row at `after` may take one place.
                Limit=listing.limit + 1,
                **source,
            )
        found: Sequence[Item] = [
            item for item in reply["Items"] if item[sort]["S"] != listing.after
        ]
        items = found[: listing.limit]
        unfinished = "LastEvaluatedKey" in reply or len(found) > len(items)
        more = items[-1][sort]["S"] if unfinished and items else None
        if listing.keys_only:
            return Page(
                [],
                more,
                [
                    Entry(_key_of(item), item[sort]["S"], item.get("summary", {}).get("S", ""))
                    for item in items
                ],
            )
        if listing.index is None:
            return Page([_row(item) for item in items], more)
        keys = [_key_of(item) for item in items]
        rows = self.read(keys)
        return Page([rows[key] for key in keys if key in rows], more)

    def commit(self, changes: Sequence[Change]) -> bool:
        with calling("DynamoDB"):
            try:
                self._write([self._action(change) for change in changes])
            except ClientError as error:
                if not _lost_a_race(error):
                    raise
                return False
        return True

    def _write(self, actions: Any) -> None:
        """One row needs no transaction, which would cost twice as much."""
        match actions:
            case [{"Put": put}]:
                self._client.put_item(**put)
            case [{"Delete": delete}]:
                self._client.delete_item(**delete)
            case _:
                self._client.transact_write_items(TransactItems=actions)

    def _read_batch(self, keys: Sequence[Key]) -> Sequence[Item]:
        wanted: Any = {self._table: {"Keys": [_key(key) for key in keys], "ConsistentRead": True}}
        items: Sequence[Item] = ()
        for attempt in range(_BATCH_TRIES):
            reply = self._client.batch_get_item(RequestItems=wanted)
            items = (*items, *reply["Responses"].get(self._table, ()))
            wanted = reply.get("UnprocessedKeys")
            if not wanted:
                return items
            time.sleep(0.01 * 2**attempt)
        # A row that was not read must never be taken for one that is not there.
        raise UnavailableError("DynamoDB is throttling reads.")

    def _action(self, change: Change) -> Item:
        action: Item = {"TableName": self._table}
        if change.expected_version is None:
            action["ConditionExpression"] = "attribute_not_exists(pk)"
        else:
            action["ConditionExpression"] = "version = :as_read"
            action["ExpressionAttributeValues"] = {":as_read": {"S": change.expected_version}}
        if isinstance(change.effect, Row):
            return {"Put": {**action, "Item": _item(change.effect)}}
        kind = "Delete" if change.effect is Effect.DELETE else "ConditionCheck"
        return {kind: {**action, "Key": _key(change.key)}}


def _lost_a_race(error: ClientError) -> bool:
    """Whether nothing was written, and trying again could help."""
    response: Any = error.response
    # If boto3 sent it twice, the first may have gone through.
    if response.get("ResponseMetadata", {}).get("RetryAttempts"):
        return False
    if error_code(error) in ("ConditionalCheckFailedException", "TransactionConflictException"):
        return True
    reasons = {reason.get("Code") for reason in response.get("CancellationReasons", ())}
    return error_code(error) == "TransactionCanceledException" and "ValidationError" not in reasons


def _attributes(index: Index | None) -> tuple[str, str]:
    return (f"{index}_pk", f"{index}_sk") if index else ("pk", "sk")


def _key(key: Key, index: Index | None = None) -> Item:
    partition, sort = _attributes(index)
    return {partition: {"S": key.partition}, sort: {"S": key.sort}}


def _key_of(item: Item) -> Key:
    return Key(item["pk"]["S"], item["sk"]["S"])


def _item(row: Row) -> Item:
    packed = len(row.body) > _PACK_ABOVE_CHARS
    item = {
        **_key(row.key),
        "version": {"S": row.version},
        "format": {"N": str(row.format)},
        "body": {"B": zlib.compress(row.body.encode())} if packed else {"S": row.body},
    }
    for index, place in row.places.items():
        item |= _key(place, index)
    return item | ({"summary": {"S": row.summary}} if row.summary else {})


def _row(item: Item) -> Row:
    key, version = _key_of(item), item.get("version", {}).get("S", "")
    try:
        body = item["body"]
        text = zlib.decompress(body["B"]).decode() if "B" in body else body["S"]
        return Row(key, version, int(item["format"]["N"]), text)
    except (zlib.error, ValueError, KeyError):
        # No record has an empty body, so it is found damaged, and those read with it are not lost.
        return Row(key, version, 1, "")
