"""The captions, notices and stamps that are printed on checks. `|` separates alternatives."""

import string

from tellerline.checks.lines import Field
from tellerline_training.synthetic.sampling import RandomSampler

CAPTIONS = {
    Field.PAYEE: (
        "Pay to the\nOrder of|Pay to the\nOrder of|To the\nOrder of|To the\nOrder\nof|Pay to|Pay|"
        "Pay to the Order of|To the Order of|To the Order of:|Pay\nto the\nOrder of|Payee|To:|"
        "Payable to|Pay to:|In favour of|Beneficiary|Order of|On demand pay|Payez à\nl'ordre de"
    ),
    Field.LEGAL_AMOUNT: (
        "Pay|Pay|Pay|Pay:|Pay Exactly|Pay\nExactly|The Sum of|Amount|Amount in Words|Exactly|"
        "Pay in Dollars|Pay This Amount|The Amount of|Sum of|Pay the Sum of|La somme de"
    ),
    Field.COURTESY_AMOUNT: (
        "Amount|Amount|Amount:|Check Amount|Net Amount|Pay This Amount|Pay Exactly|Total|"
        "Amount of Check|Dollars Cents|USD|Amount Paid|Net Pay|Montant"
    ),
    Field.DATE: "Date|Date|Date:|Check Date|Date Issued|Issue Date:|Dated|Mo Day Yr|Payment Date",
    Field.NUMBER: "No.|No|Check No.|Check Number|Check #|Serial No.|Number|Cheque No.|Draft No.",
    Field.SIGNATURE: "Authorized Signature|Signature|Please sign above",
    Field.MEMO: "Memo|Memo:|For|Re:|Note|Purpose|Payment For|Description",
    Field.PAYER_NAME: "Purchaser|From|Purchaser, Signer for Drawer|Sender|Drawer",
    Field.PAYER_ADDRESS: "Address|Address:|Purchaser's Address",
    Field.TEXT: (
        "Vendor No.|Vendor ID|Account No.|Reference|Policy Number|Claim No.|Employee No.|Branch|"
        "Customer ID|Invoice No.|Control No.|Loan No.|Bank No.|Office|Batch|Case No.|Remitter"
    ),
}
_NOTICES = (
    "Member FDIC|Cashier's Check|Official Check|Money Order|Personal Money Order|Bank Draft|"
    "Payroll Account|Operating Account|Accounts Payable|Trust Account|Escrow Account|Refund|"
    "Two signatures required|Two signatures required over $5,000|Not valid over $1,000.00|"
    "Not good for more than $500|Payable through|Payable in U.S. funds|U.S. Dollars|Rebate Check|"
    "Security features included|Details on back|Photo Safe Deposit|Please cash promptly|MP|"
    "Controlled Disbursement|Detach before depositing|Notice to customers|Savings Account|"
    "Payable at par at all branches|Void if altered|Void without colored background|Dividend|"
    "This is a legal copy of your check|Drawn on|Authorized Signature|United States Treasury|"
    "Heat sensitive ink|Do not cash if watermark is absent|Void over $10,000|Customer Service"
)
_VALIDITY_PERIODS = (
    "30 days|60 days|90 days|90 days|120 days|180 days|180 days|6 months|six months|one year"
)
_VALIDITY_NOTICES = (
    "Void after {}|Void after {}|Not valid after {}|Void if not cashed within {}|Valid for {}|"
    "Void {} from date of issue|Please cash within {}|Valid for {} only|Check void after {}"
)
_SECURITY_BANNER_PHRASES = (
    "This document has a colored background|and microprinting in the border|on white paper|"
    "the back contains an artificial watermark|hold at an angle to view|see reverse for details|"
    "absence of these features indicates a copy|verify authenticity before cashing"
)
VOIDING_TEXTS = [
    "Void",
    "Void",
    "Void",
    "Void",
    "Void",
    "Voided",
    "Void Void",
    "* Void *",
    "Void Void Void",
    "Cancelled",
    "Cancelled",
    "Canceled",
    "Non-Negotiable",
    "Non-Negotiable",
    "Non Negotiable",
    "Not Negotiable",
    "Copy",
    "Copy",
    "File Copy",
    "Customer Copy",
    "Copy - Not Negotiable",
    "Duplicate",
    "Specimen",
    "Sample",
    "Paid",
    "Stop Payment",
    "Returned",
    "Payment Stopped",
    "This is not a check",
    "Not a Check",
    "Do Not Cash",
    "Account Closed",
    "Not Valid",
    "NSF",
    "Insufficient Funds",
    "Fraudulent Item",
    "Counterfeit",
    "Invalid",
    "Annulé",
    "Nul",
    "Anulado",
    "Cancelado",
    "Annullato",
    "Ungültig",
    "Non négociable",
]
"""Stamp texts that make a check unpayable. A repeated text is sampled more often."""
NON_VOIDING_TEXTS = [
    "Received",
    "Entered",
    "Approved",
    "Posted",
    "Certified",
    "Scanned",
    "Verified",
    "A/C Payee",
    "A/C Payee Only",
    "& Co.",
    "Account Payee",
    "Original",
    "Thank You",
    "For Deposit Only",
    "Official Check",
    "Secure",
    "OK",
]
SIGNATURE_WAIVERS = [
    "Signature on File",
    "Signature on file",
    "No Signature Required",
    "Signature Not Required",
    "Authorized by Drawer",
    "Pre-Authorized Payment",
]
"""Notices that are printed in place of a signature."""


def sample_notice(rng: RandomSampler) -> str:
    text = rng.choice(_NOTICES.split("|"))
    if rng.bernoulli(0.3):
        text = rng.choice(_VALIDITY_NOTICES.split("|")).format(
            rng.choice(_VALIDITY_PERIODS.split("|"))
        )
    return rng.choices([text.upper(), text.title(), text], [6, 1, 2])[0]


def sample_banner(rng: RandomSampler) -> str:
    """Return a security notice for the top edge of a check."""
    return " ".join(rng.sample(_SECURITY_BANNER_PHRASES.split("|"), rng.randint(2, 4))).upper()


def sample_identifier(rng: RandomSampler) -> str:
    """Return a number that belongs to no field, such as a telephone or reference number."""
    pattern = rng.choice(
        [
            "99-999/9999",
            "99-9999/9999",
            "9-9/9999",
            "99-99",
            "999",
            "9999",
            "999999",
            "99999999",
            "99999999999",
            "AA99999",
            "99A 9999999",
            "999-999-9999",
            "(999) 999-9999",
            "1-800-999-9999",
            "9999-99999",
            "A999-99",
            "#9999",
        ]
    )
    characters_by_placeholder = {"9": string.digits, "A": string.ascii_uppercase}
    return "".join(rng.choice(characters_by_placeholder.get(symbol, symbol)) for symbol in pattern)
