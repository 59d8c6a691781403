"""Built-in gene positions and chromosome arms. data/NOTICE credits their source."""

from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from typing import get_args

import numpy as np
from isal import igzip

from caisc_engine.core.loci import Loci
from caisc_engine.genome.chromosomes import Positions
from caisc_engine.model import Genome

GENOMES: tuple[Genome, ...] = get_args(Genome)


@dataclass(frozen=True)
class Arm:
    """Coordinates are 1-based and inclusive. A mouse chromosome has one arm, `q`."""

    name: str
    chrom: str
    start: int
    end: int


@dataclass(frozen=True)
class GeneTable:
    """Genes in genome order."""

    ids: list[str]
    """Ensembl ids with no version."""
    symbols: list[str]
    aliases: list[str]
    """The symbol in the other human annotation where it differs, else empty."""
    loci: Loci

    @cached_property
    def rows(self) -> dict[str, int]:
        """The row of each id, symbol and alias. A symbol that two genes share names the first."""
        backwards = range(len(self.ids) - 1, -1, -1)
        rows: dict[str, int] = {}
        for names in (self.aliases, self.symbols, self.ids):
            rows.update(zip(reversed(names), backwards, strict=True))
        rows.pop("", None)
        return rows


@cache
def arms(genome: Genome) -> list[Arm]:
    """The arms in genome order."""
    rows = map(str.split, _data(f"{genome}.arms.tsv").decode().splitlines())
    return [Arm(name, chrom, int(start), int(end)) for name, chrom, start, end in rows]


def chromosome_lengths(genome: Genome) -> dict[str, int]:
    return {arm.chrom: arm.end for arm in arms(genome)}


@cache
def gene_table(genome: Genome) -> GeneTable:
    text = igzip.decompress(_data(f"{genome}.genes.tsv.gz")).decode()
    fields = text.rstrip("\n").replace("\n", "\t").split("\t")
    ids, symbols, aliases, chrom, start, end = (fields[column::6] for column in range(6))
    _, loci = Positions(chrom, np.array(start, np.int64), np.array(end, np.int64)).sorted()
    return GeneTable(ids, symbols, aliases, loci)


def _data(name: str) -> bytes:
    return files(__name__).joinpath("data", name).read_bytes()
