"""What a restored table may lack, and CloudFormation does not put back."""

from typing import TYPE_CHECKING

from chalicelib.adapters.aws import Aws, calling
from chalicelib.adapters.dynamodb_indexes import add_indexes, index_states
from chalicelib.gate.core.ports import Index

if TYPE_CHECKING:
    from mypy_boto3_dynamodb import DynamoDBClient

BACKUPS = "point-in-time recovery"
PROTECTION = "deletion protection"


def safeguards_off(aws: Aws, table: str) -> list[str]:
    with calling("DynamoDB"):
        client: DynamoDBClient = aws.client("dynamodb")
        found = client.describe_table(TableName=table)["Table"]
        backups = client.describe_continuous_backups(TableName=table)
    recovery = backups["ContinuousBackupsDescription"].get("PointInTimeRecoveryDescription", {})
    backed_up = recovery.get("PointInTimeRecoveryStatus") == "ENABLED"
    has = {BACKUPS: backed_up, PROTECTION: found.get("DeletionProtectionEnabled")}
    states = index_states(aws, table)
    has |= {f"the index {index}": states.get(index, "CREATING") != "CREATING" for index in Index}
    return [name for name, on in has.items() if not on]


def safeguard(aws: Aws, table: str) -> None:
    off = safeguards_off(aws, table)
    with calling("DynamoDB"):
        client: DynamoDBClient = aws.client("dynamodb")
        if BACKUPS in off:
            client.update_continuous_backups(
                TableName=table,
                PointInTimeRecoverySpecification={"PointInTimeRecoveryEnabled": True},
            )
        if PROTECTION in off:
            client.update_table(TableName=table, DeletionProtectionEnabled=True)
    add_indexes(aws, table)
