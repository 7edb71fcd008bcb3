"""The words of amounts and dates, in lower case and without accents, spaces or hyphens."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

Spellings = tuple[str, ...]


@dataclass(frozen=True)
class Language:
    numbers: Mapping[int, Spellings]
    """The numbers under a hundred that are one word."""
    compounds: Mapping[int, tuple[int, int]]
    """The other numbers under a hundred, each as two consecutive numbers."""
    compound_conjunctions: Spellings
    """The optional conjunctions between the two numbers of a compound."""
    hundred: Spellings
    scales: Mapping[int, Spellings]
    conjunctions: Spellings
    zero: Spellings
    prefixes: Spellings
    """The words of the captions that may precede an amount. Each is optional, in this order."""
    suffixes: Spellings
    bare_scale_weight: float
    """The weight of "hundred" or "thousand" with no number before it, meaning one of them."""
    months: tuple[Spellings, ...]
    ordinals: Spellings
    hundreds: Mapping[int, Spellings] = field(default_factory=dict)
    """The multiples of a hundred that are one word."""
    has_cents_after_slash: bool = False
    date_connectors: Spellings = ()
    """The words between a day, a month and a year."""
    date_prefixes: Spellings = ()
    """The captions and weekdays that may precede a date."""


def _parse_spellings(text: str) -> list[Spellings]:
    return [tuple(word.split("|")) for word in text.split()]


def _parse_months(text: str) -> tuple[Spellings, ...]:
    return tuple(_parse_spellings(text))


def _index_spellings(numbers: Iterable[int], text: str) -> dict[int, Spellings]:
    return dict(zip(numbers, _parse_spellings(text), strict=True))


_TO_NINETEEN_AND_TENS, _HUNDREDS = (*range(1, 20), *range(20, 100, 10)), range(100, 1000, 100)
_TENS_THEN_UNITS = {n: (n - n % 10, n % 10) for n in range(21, 100) if n % 10}
_ENGLISH_SPELLINGS = _parse_spellings(
    "one two three four five six seven eight|eigth nine ten eleven twelve|twelf thirteen "
    "fourteen|forteen fifteen sixteen seventeen eighteen nineteen|ninteen twenty thirty "
    "forty|fourty fifty|fivty sixty seventy eighty ninety|ninty"
)
_FRENCH_SPELLINGS = _parse_spellings(
    "un|une deux trois quatre cinq six sept huit neuf dix onze douze treize quatorze quinze seize "
    "vingt|vingts trente quarante cinquante soixante quatrevingt|quatrevingts"
)
_FRENCH_ONE_WORD_NUMBERS = (*range(1, 17), 20, 30, 40, 50, 60, 80)

LANGUAGES = {
    "en": Language(
        numbers=dict(zip(_TO_NINETEEN_AND_TENS, _ENGLISH_SPELLINGS, strict=True)),
        compounds=_TENS_THEN_UNITS,
        compound_conjunctions=(),
        hundred=("hundred", "hundreds"),
        scales={10**6: ("million", "millions"), 1000: ("thousand", "thousands")},
        conjunctions=("and", "&", "+"),
        zero=("no", "zero", "xx"),
        prefixes=("pay", "exactly", "only", "thesumof", "theamountof", "amount", "inwords"),
        suffixes=("only", "even", "exactly"),
        bare_scale_weight=0.003,
        months=_parse_months(
            "january|jan february|feb march|mar april|apr may june|jun july|jul august|aug "
            "september|sep|sept october|oct november|nov december|dec"
        ),
        ordinals=("st", "nd", "rd", "th"),
        date_connectors=("of", "dayof"),
        date_prefixes=(
            "the",
            "dated",
            "issuedate",
            "checkdate",
            "chequedate",
            "paydate",
            "dateofissue",
            "dateissued",
            "monday",
            "mon",
            "tuesday",
            "tue",
            "wednesday",
            "wed",
            "thursday",
            "thu",
            "friday",
            "fri",
            "saturday",
            "sat",
            "sunday",
            "sun",
        ),
    ),
    "fr": Language(
        numbers=dict(zip(_FRENCH_ONE_WORD_NUMBERS, _FRENCH_SPELLINGS, strict=True)),
        compounds={
            n: (n - remainder, remainder)
            for n in range(17, 100)
            if n not in _FRENCH_ONE_WORD_NUMBERS
            for remainder in [n % 20 if n > 60 else n % 10]
        },
        compound_conjunctions=("et",),
        hundred=("cent", "cents"),
        scales={
            10**6: ("million", "millions", "millionde", "millionsde"),
            1000: ("mille", "milles", "mil"),
        },
        conjunctions=("et", "&", "+"),
        zero=("zero", "xx", "no"),
        prefixes=("payez", "contrececheque", "nonendossable", "lasommede", "sommeentouteslettres"),
        suffixes=(),
        bare_scale_weight=1.0,
        months=_parse_months(
            "janvier|janv fevrier|fevr|fev mars avril|avr mai juin juillet|juil aout "
            "septembre|sept octobre|oct novembre|nov decembre|dec"
        ),
        ordinals=("er",),
    ),
    "pt": Language(
        numbers=_index_spellings(
            _TO_NINETEEN_AND_TENS,
            "um|hum|uma dois|duas tres quatro cinco seis sete oito nove dez onze doze treze "
            "catorze|quatorze quinze dezesseis|dezasseis dezessete|dezassete dezoito "
            "dezenove|dezanove vinte trinta quarenta cinquenta|cincoenta sessenta setenta oitenta "
            "noventa",
        ),
        compounds=_TENS_THEN_UNITS,
        compound_conjunctions=("e",),
        hundred=(),
        hundreds=_index_spellings(
            _HUNDREDS,
            "cem|cento duzentos trezentos quatrocentos quinhentos seiscentos setecentos "
            "oitocentos novecentos",
        ),
        scales={10**6: ("milhao", "milhoes", "milhaode", "milhoesde"), 1000: ("mil",)},
        conjunctions=("e",),
        zero=("zero",),
        prefixes=("pague", "poreste", "cheque", "aquantiade"),
        suffixes=("ecentavosacima",),
        bare_scale_weight=1.0,
        months=_parse_months(
            "janeiro|jan fevereiro|fev marco|mar abril|abr maio|mai junho|jun julho|jul "
            "agosto|ago setembro|set outubro|out novembro|nov dezembro|dez"
        ),
        ordinals=("o",),
        date_connectors=("de",),
    ),
    "es": Language(
        numbers=_index_spellings(
            (*range(1, 30), *range(30, 100, 10)),
            "un|uno|una dos tres cuatro cinco seis siete ocho nueve diez once doce trece catorce "
            "quince dieciseis diecisiete dieciocho diecinueve veinte veintiun|veintiuno veintidos "
            "veintitres veinticuatro veinticinco veintiseis veintisiete veintiocho veintinueve "
            "treinta cuarenta cincuenta sesenta setenta ochenta noventa",
        ),
        compounds={n: parts for n, parts in _TENS_THEN_UNITS.items() if n > 30},
        compound_conjunctions=("y",),
        hundred=(),
        hundreds=_index_spellings(
            _HUNDREDS,
            "cien|ciento doscientos|docientos trescientos|trecientos cuatrocientos quinientos "
            "seiscientos setecientos ochocientos novecientos",
        ),
        scales={10**6: ("millon", "millones", "millonde", "millonesde"), 1000: ("mil",)},
        conjunctions=("con", "y"),
        zero=("cero",),
        prefixes=("son", "lacantidadde", "lasumade", "importeconletra"),
        suffixes=("mn", "mxn", "m/n", "monedanacional"),
        bare_scale_weight=1.0,
        months=_parse_months(
            "enero|ene febrero|feb marzo|mar abril|abr mayo|may junio|jun julio|jul agosto|ago "
            "septiembre|setiembre|sep|sept octubre|oct noviembre|nov diciembre|dic"
        ),
        ordinals=("o",),
        date_connectors=("de", "del"),
    ),
    # The tens and "cento" lose their last vowel before "uno" and "otto".
    "it": Language(
        numbers=_index_spellings(
            _TO_NINETEEN_AND_TENS,
            "uno|un due tre quattro cinque sei sette otto nove dieci undici dodici tredici "
            "quattordici quindici sedici diciassette diciotto|dicotto diciannove "
            "venti|vent trenta|trent quaranta|quarant cinquanta|cinquant sessanta|sessant "
            "settanta|settant ottanta|ottant novanta|novant",
        ),
        compounds=_TENS_THEN_UNITS,
        compound_conjunctions=(),
        hundred=("cento", "cent"),
        scales={10**6: ("milione", "milioni", "milionedi", "milionidi"), 1000: ("mille", "mila")},
        conjunctions=("e",),
        zero=("zero",),
        prefixes=("avistapagate", "perquestoassegnobancario"),
        suffixes=(),
        bare_scale_weight=1.0,
        months=_parse_months(
            "gennaio|gen febbraio|feb marzo|mar aprile|apr maggio|mag giugno|giu luglio|lug "
            "agosto|ago settembre|set ottobre|ott novembre|nov dicembre|dic"
        ),
        ordinals=("o",),
        has_cents_after_slash=True,
    ),
    # Lattice treats "ß" as a blank, so "dreißig" is spelled "dreiig".
    "de": Language(
        numbers=_index_spellings(
            _TO_NINETEEN_AND_TENS,
            "ein|eins|eine zwei|zwo drei vier funf|fuenf sechs sieben acht neun zehn elf "
            "zwolf|zwoelf dreizehn vierzehn funfzehn|fuenfzehn sechzehn siebzehn achtzehn neunzehn "
            "zwanzig dreiig|dreissig vierzig funfzig|fuenfzig sechzig siebzig achtzig neunzig",
        ),
        compounds={n: (units, tens) for n, (tens, units) in _TENS_THEN_UNITS.items()},
        compound_conjunctions=("und",),
        hundred=("hundert",),
        scales={10**6: ("million", "millionen"), 1000: ("tausend",)},
        conjunctions=("und",),
        zero=("null",),
        prefixes=("zahlensie", "gegendiesenscheck", "betrag", "inbuchstaben"),
        suffixes=(),
        bare_scale_weight=1.0,
        months=_parse_months(
            "januar|jan februar|feb marz|maerz|mrz april|apr mai juni|jun juli|jul august|aug "
            "september|sep|sept oktober|okt november|nov dezember|dez"
        ),
        ordinals=(),
    ),
}
LANGUAGES["fr_BE"] = replace(
    LANGUAGES["fr"],
    numbers={**LANGUAGES["fr"].numbers, 70: ("septante",), 90: ("nonante",)},
    compounds={n: (n - n % 10, n % 10) for n in range(17, 100) if n % 10},
)

INDIAN_SCALES = {
    10**7: ("crore", "crores"),
    10**5: ("lakh", "lakhs", "lac", "lacs", "lack", "lacks"),
    1000: LANGUAGES["en"].scales[1000],
}
