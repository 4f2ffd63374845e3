import pytest

from polyfid import read_table
from polyfid.files.levels import read_levels


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "runs.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / "runs.csv", **options)

    return read


@pytest.fixture
def read_frames(tmp_path):
    def read(*frames, outputs=("drag",), **options):
        paths = [tmp_path / f"level{level}.csv" for level in range(len(frames))]
        for path, frame in zip(paths, frames, strict=True):
            path.write_text(frame if isinstance(frame, str) else frame.to_csv(index=False))
        return read_levels(paths, outputs, **options)

    return read
