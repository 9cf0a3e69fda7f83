"""The public data sets: where their copies are, their hashes, and fetching them."""

from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import pooch
import requests

from floodward import home
from floodward.errors import FloodwardError

_GITHUB = "https://raw.githubusercontent.com"
_NSL_KDD = f"{_GITHUB}/jmnwong/NSL-KDD-Dataset/9d544d0eb9b87d7e2f43ff65733bdb644631d12f"
_NSL_KDD_HASHES = {
    "KDDTrain+.txt": "1b86d2f957b33082081bba410fe129b475efebcc13c9014c3f447c8271aadf95",
    "KDDTest+.txt": "fa46b0935342616aa83b7c2578db355b6a7aaabbc492248172c7a1e8b7ab8f84",
    "KDDTest-21.txt": "746993ac9e25868827cacf09eab450050a2a1056e1ce48a1ad39f5dc801d531d",
    "KDDTrain+_20Percent.txt": "7ea86479faab5ca2190b7f18b4982fb058ce5bf2b46e0e1017d0d9ef90f9c16e",
    "KDDTrain+_20Percent.arff": "e5e5bf78f93b3d0da92fac27dcc12b423e0f2b3f431e042527f156248eb89370",
}


class DataFile(NamedTuple):
    # Its place in the data folder, and on a mirror.
    path: str
    url: str
    sha256: str


FILES = (
    *(
        DataFile(f"nsl-kdd/{name}", f"{_NSL_KDD}/{quote(name)}", sha256)
        for name, sha256 in _NSL_KDD_HASHES.items()
    ),
    DataFile(
        "kdd99/kddcup.data_10_percent.gz",
        "https://ndownloader.figshare.com/files/5976042",
        "8045aca0d84e70e622d1148d7df782496f6333bf6eb979a1b0837c42a9fd9561",
    ),
    DataFile(
        "web/XSS_dataset.csv",
        f"{_GITHUB}/WebSec-ext/DataSet/e70608cd8be3cee8e943f4d34bebf34f9d4dd01f/XSS_dataset.csv",
        "1890838860bc48b5e2522d6b6e5528ae52ebee0a1ba239e4a1856d1422444e92",
    ),
    DataFile(
        "web/httpparams_payload_full.csv",
        f"{_GITHUB}/Morzeux/HttpParamsDataset/926670a710283f87c05b554680facf3f9530548c/payload_full.csv",
        "a4e62ba13435ad3dd583c5790db2175629020fc41c56e1b26baa02a9ae45f03d",
    ),
)


def fetch(file: DataFile, folder: Path, mirror: str | None) -> Path:
    """Download a file unless it is there with the right hash. Only a whole, checked file takes its name."""
    url = f"{mirror.rstrip('/')}/{quote(file.path)}" if mirror else file.url
    path = folder / file.path
    pooch.get_logger().setLevel("WARNING")
    try:
        pooch.retrieve(
            url, file.sha256, path.name, home.make_dir(path.parent), downloader=pooch.HTTPDownloader()
        )
    except requests.HTTPError as error:
        raise FloodwardError(f"The server refused {file.path}: {error}") from error
    except requests.RequestException as error:
        raise FloodwardError(f"Cannot download {url} ({type(error).__name__}).") from error
    except ValueError as error:
        raise FloodwardError(f"{url} has the wrong SHA-256 hash, and was not kept.") from error
    home.give_to_caller(path)
    return path
