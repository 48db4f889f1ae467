"""What a request puts in the keys of indexes."""

from chalicelib.domain.actions.params import MAX_METADATA_KEYS
from tests.support.crowd import in_memory


def test_the_largest_request_has_keys_that_dynamodb_takes(world):
    key = in_memory(world).add_agent("a" * 40)
    metadata = {f"key{n}": f"ticket {n}" for n in range(MAX_METADATA_KEYS)}
    for _ in range(5):
        world.submit(amount=30000, metadata=metadata, as_agent=key)

    places = [place for row in world.gate.store.rows.values() for place in row.places.values()]

    assert 6 * MAX_METADATA_KEYS < max(len(place.sort.encode()) for place in places) <= 1024
