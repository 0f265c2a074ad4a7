"""One reader for each kind of data. To add a data set, write its reader and name it here and in `Kind`."""

from collections.abc import Callable, Mapping

from trainers.data.read.sets.adult import read_adult
from trainers.data.read.sets.celeba import read_celeba
from trainers.data.read.sets.chexpert import read_chexpert
from trainers.data.read.sets.eyepacs import read_eyepacs
from trainers.data.read.source import Source
from trainers.data.read.user_data import read_user_data
from trainers.data.settings import DataSettings, Kind

READERS: Mapping[Kind, Callable[[DataSettings], Source]] = {
    "table": read_user_data,
    "images": read_user_data,
    "adult": read_adult,
    "celeba": read_celeba,
    "eyepacs": read_eyepacs,
    "chexpert": read_chexpert,
}


def read_source(settings: DataSettings) -> Source:
    return READERS[settings.kind](settings)
