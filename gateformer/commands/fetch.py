"""Download MIND from the Hugging Face data set Recommenders/MIND."""

import argparse
import os
import zipfile
from collections.abc import Sequence
from pathlib import Path

import httpx
from tqdm import tqdm

from gateformer.client import naming_the_proxy
from gateformer.errors import InputError
from model_store.files import written_whole

SPLITS = {
    "mind-demo": ("MINDdemo_train", "MINDdemo_dev"),
    "mind-small": ("MINDsmall_train", "MINDsmall_dev"),
    "mind-large": ("MINDlarge_train", "MINDlarge_dev", "MINDlarge_test"),
}
LICENCE = """\
MIND (Wu et al., ACL 2020) is under the Microsoft Research License Terms. They allow
non-commercial research only, and forbid passing the data on. By using it you accept them:
https://github.com/msnews/MIND/blob/master/MSR%20License_Data.pdf
"""


def main(argv: Sequence[str], prog: str) -> None:
    parser = argparse.ArgumentParser(prog, description=__doc__)
    parser.add_argument("name", choices=SPLITS)
    parser.add_argument("--out", type=Path, default=Path("data"), metavar="DIR", help="(data)")
    args = parser.parse_args(argv)

    print(LICENCE, flush=True)
    hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
    paths = [args.out / f"{split}.zip" for split in SPLITS[args.name]]
    for path in paths:
        if not zipfile.is_zipfile(path):
            _download(f"{hub}/datasets/Recommenders/MIND/resolve/main/{path.name}", path)
        print(path)
    print(f"\nTrain with: gateformer fit --data {paths[0]} --out models")


def _download(url: str, path: Path) -> None:
    try:
        with (
            naming_the_proxy(),
            httpx.stream("GET", url, follow_redirects=True, timeout=60) as response,
        ):
            if not response.is_success:
                raise InputError(f"{url} answered {response.status_code}")
            size = int(response.headers.get("content-length", 0)) or None
            with (
                written_whole(path) as file,
                tqdm(desc=path.name, total=size, unit="B", unit_scale=True, disable=None) as bar,
            ):
                for chunk in response.iter_bytes():
                    bar.update(file.write(chunk))
    except httpx.HTTPError as error:
        raise InputError(f"cannot download {url}: {error}") from None
    if not zipfile.is_zipfile(path):
        path.unlink()
        raise InputError(f"{url} is not a zip file")
