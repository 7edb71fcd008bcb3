"""The payee grammar: ranks the names of a payee list."""

from string import ascii_lowercase, digits

from tellerline.checks.grammars.ranking import Ranking, rank_values
from tellerline.checks.lattice import ErrorRates, Lattice, Matrix, decode_greedily
from tellerline.names.search import NameList
from tellerline.names.words import normalize_name

# The error rates are low, so that a clearly different name has a high misfit.
_ERROR_RATES = ErrorRates(substitution=1e-4, deletion=1e-3, insertion=1e-3, smoothing_exponent=0.55)
# The printed caption, whose end is sometimes included in the crop.
_CAPTIONS = ("paytotheorderof", "totheorderof", "theorderof", "orderof", "tothe")


def read_listed_payee(crop_slots: list[Matrix], names: NameList) -> Ranking[str] | None:
    """Rank `names`, summing the probabilities of a name's spellings under the likeliest one."""
    lattices = [Lattice(slots, f"{ascii_lowercase}{digits}&", _ERROR_RATES) for slots in crop_slots]
    spellings = names.find_near_spellings(decode_greedily(crop_slots[0]))
    normalized_spellings = [normalize_name(spelling) for spelling in spellings]
    crop_likelihoods = [
        lattice.compute_likelihoods(normalized_spellings, prefixes=_CAPTIONS)
        for lattice in lattices
    ]
    # Use the crop with the lowest misfit to any name.
    lattice, spelling_likelihoods = min(
        zip(lattices, crop_likelihoods, strict=True),
        key=lambda crop: crop[0].compute_misfit(crop[1].max(initial=0)),
    )
    best_spellings: dict[str, str] = {}
    pooled_likelihoods: dict[str, float] = {}
    for likelihood, spelling in sorted(
        zip(spelling_likelihoods.tolist(), spellings, strict=True), reverse=True
    ):
        party = spellings[spelling]
        if party not in best_spellings:
            # Merge a duplicate entry of the best party. Only the next three parties are compared
            # with it.
            duplicates = (
                other
                for other in list(best_spellings)[:1]
                if len(best_spellings) < 4 and names.is_same_party(party, other)
            )
            best_spellings[party] = best_spellings.get(next(duplicates, party), spelling)
        pooled_likelihoods[best_spellings[party]] = (
            pooled_likelihoods.get(best_spellings[party], 0) + likelihood
        )
    return rank_values(lattice, pooled_likelihoods) if pooled_likelihoods else None
