from kdrift_nb.analysis.replacements import catalog
from kdrift_nb.model.paths import print_path
from tests.catalog_proofs import PROOFS


def test_every_entry_of_the_catalog_has_a_proof():
    entries = {(kind.split(".")[0], print_path(entry.path)) for kind, found in catalog().items() for entry in found}
    assert entries == {(before["kind"].lower(), path) for before, path, _ in PROOFS}
