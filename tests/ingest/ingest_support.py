"""Tensors as dictionaries from ids to values, which is how these tests state what they expect."""

from bigott.reading.files import ingest


def cells(tensor):
    """Every non-zero entry, implied ones included, keyed by its ids as text. Also checks the canonical form."""
    found, order = {}, []
    tables = [tensor.ids(axis) for axis in range(tensor.order)]
    for chunk in map(tensor.chunk, range(len(tensor.chunk_sizes))):
        order += map(tuple, chunk.indices.T.tolist())
        assert chunk.values.all()
        assert not tensor.antisymmetric or (chunk.indices[-2] < chunk.indices[-1]).all()
        for part in [chunk, chunk.mirrored()] if tensor.antisymmetric else [chunk]:
            rows = [row if ids is None else ids[row] for ids, row in zip(tables, part.indices, strict=True)]
            found.update(zip(zip(*(map(str, row) for row in rows), strict=True), part.values.tolist(), strict=True))
    assert order == sorted(set(order))
    return found


def answers(*rows):
    """The entries that (anchor, closer, farther, votes) rows stand for."""
    expected = {}
    for *items, votes in rows:
        anchor, closer, farther = map(str, items)
        for key, value in (((anchor, closer, farther), votes), ((anchor, farther, closer), -votes)):
            expected[key] = expected.get(key, 0) + value
    return {key: value for key, value in expected.items() if value}


def read(folder, content, name="data.csv", **options):
    """Ingest text or bytes by way of a file."""
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return ingest(path, **options)
