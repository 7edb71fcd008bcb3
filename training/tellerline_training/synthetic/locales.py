"""The month names, captions and notices of checks in languages other than English."""

from collections.abc import Mapping
from dataclasses import dataclass

from tellerline.checks.lines import Field


@dataclass(frozen=True)
class Locale:
    """A language's texts. Alternatives within a text are separated by `|`."""

    months: str
    long_dates: str
    """Format strings for a date with a month name, with the fields `day`, `month` and `year`."""
    conjunction: str
    """The word for "and" between the whole units and the cents."""
    captions: Mapping[Field, str]
    notices: str
    towns: str
    has_decimal_comma: bool = True


def _map_captions_to_fields(*texts: str) -> dict[Field, str]:
    """Key `texts` by field: payee, legal amount, courtesy amount, date, number and signature."""
    fields = Field.PAYEE, Field.LEGAL_AMOUNT, Field.COURTESY_AMOUNT, Field.DATE, Field.NUMBER
    return dict(zip((*fields, Field.SIGNATURE), texts, strict=True))


_FRENCH = Locale(
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "{day} {month} {year}",
    "et",
    _map_captions_to_fields(
        "à|à|A l'ordre de|Payez à\nl'ordre de|Bénéficiaire",
        "Payez contre ce chèque|Payez contre ce chèque non endossable|La somme de",
        "Montant|En chiffres",
        "Le|Le|Date",
        "Chèque No|No",
        "Signature",
    ),
    "Payable en France|à rédiger exclusivement en euros|somme en toutes lettres|Compte No|"
    "sauf au profit d'une banque|Série BB|Payable à",
    "Paris|Lyon|Nantes|Nouméa|Bruxelles|Liège|Saint Denis|Namur|Le Mans",
)
LOCALES = {
    "fr": _FRENCH,
    "fr_BE": _FRENCH,
    "pt": Locale(
        "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
        "{day} de {month} de {year}|{day} de {month} de {year}|{day} {month} {year}",
        "e",
        _map_captions_to_fields(
            "a|a|à ordem de|Pague a",
            "Pague por este\ncheque a quantia de|a quantia de|Pague por este cheque a quantia de",
            "Valor|Pague por este cheque",
            "Data",
            "Cheque No|Número de cheque",
            "Assinatura|Assinatura(s)",
        ),
        "e centavos acima|ou à sua ordem|Cheque Especial|Cliente bancário desde|Local de emissão|"
        "Confecção|Válido até|Agência|Conta|Série|É favor não escrever nem carimbar neste espaço",
        "São Paulo|Rio de Janeiro|Recife|Lisboa|Porto|Curitiba|Brasília|Campo Grande|Braga",
    ),
    "es": Locale(
        "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
        "{day} de {month} de {year}|{day} de {month} del {year}|{day} {month} {year}|"
        "{day}/{month}/{year}",
        "con",
        _map_captions_to_fields(
            "Páguese por este\ncheque a la orden de|Páguese a|A la orden de|Páguese este cheque a",
            "La cantidad de|La suma de|Importe con letra",
            "Importe|Cantidad",
            "Fecha|Lugar y fecha",
            "Cheque No.|Número",
            "Firma|Firma(s) autorizada(s)",
        ),
        "Moneda Nacional|Institución de Banca Múltiple|Cuenta No.|Sucursal|Grupo Financiero|"
        "Para abono en cuenta",
        "México|Puebla|Monterrey|Guadalajara|León|Mérida|Ciudad de México",
        has_decimal_comma=False,
    ),
    "it": Locale(
        "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre "
        "dicembre",
        "{day} {month} {year}",
        "e",
        _map_captions_to_fields(
            "a|a|all'ordine di|Beneficiario",
            "euro|euro|Importo in lettere",
            "euro|Importo",
            "lì|Data|Data di emissione",
            "Assegno N.|N.",
            "Firma",
        ),
        "A vista pagate per questo assegno bancario|Non trasferibile|Luogo di emissione|Filiale|"
        "Conto corrente|Vogliate non scrivere nella zona sottostante",
        "Roma|Milano|Napoli|Torino|Bari|Reggio Emilia|Firenze",
    ),
    "de": Locale(
        "Januar Februar März April Mai Juni Juli August September Oktober November Dezember",
        "{day}. {month} {year}",
        "und",
        _map_captions_to_fields(
            "an|an|Empfänger",
            "Zahlen Sie gegen diesen Scheck|Betrag in Buchstaben",
            "Betrag: Euro, Cent|Betrag",
            "Datum|Ausstellungsort, Datum",
            "Scheck-Nr.|Nr.",
            "Unterschrift des Ausstellers|Unterschrift",
        ),
        "Nur zur Verrechnung|oder Überbringer|oder Order|Cent wie nebenstehend|Verwendungszweck|"
        "Bitte dieses Feld nicht beschriften und nicht bestempeln|Konto-Nr.|Bankleitzahl",
        "Berlin|München|Köln|Hamburg|Bad Homburg|Düsseldorf|Eupen",
    ),
}
