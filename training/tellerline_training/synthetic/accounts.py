"""Generate one synthetic account's checks, genuine and fraudulent, for the fraud model.

A stock is a preprinted check form. A reference is a genuine check that later ones are compared
with. "Washed" means chemically erased and rewritten, and "raised" means altered to a higher amount.
"""

import dataclasses
import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import date, timedelta
from decimal import Decimal

from PIL import Image

from tellerline.checks.layout import Layout
from tellerline.checks.lines import AMOUNT, Field
from tellerline.fraud.history import MAX_HISTORY_LENGTH, PastCheck
from tellerline_training.synthetic import amounts, code_lines, random_text
from tellerline_training.synthetic.assets import GeneratorAssets
from tellerline_training.synthetic.check_content import COUNTRY_WEIGHTS, CheckContent
from tellerline_training.synthetic.handwriting_renderer import HandwritingRenderer
from tellerline_training.synthetic.sampling import RandomSampler
from tellerline_training.synthetic.stocks import Stock, draw_stock, make_counterfeit
from tellerline_training.synthetic.writers import (
    CheckCanvas,
    Person,
    Strokes,
    WritingTool,
    perturb_signature,
)

FRAUD_KINDS = COUNTERFEIT, STOLEN, TRACED, WASHED, RAISED, FORGED_SIGNATURE, PASTED = (
    "counterfeit stock",
    "stolen checkbook",
    "traced signature",
    "washed payee",
    "raised amount",
    "forged signature",
    "pasted amount",
)
ALTERATIONS = WASHED, RAISED, PASTED
"""The kinds of fraud that are detectable without reference checks."""
_WRITTEN_FIELDS = (Field.PAYEE, Field.COURTESY_AMOUNT, Field.LEGAL_AMOUNT, Field.DATE, Field.MEMO)
_AMOUNT_FIELDS = (Field.COURTESY_AMOUNT, Field.LEGAL_AMOUNT)
_TEXT_FIELDS = (Field.PAYEE, Field.LEGAL_AMOUNT)
_FIRST_WORD_AND_REST = re.compile(r"(\w+) (\w.*)")
_HISTORY_DAYS = 300


@dataclass
class _CheckSpec:
    """The specification of a check, before it is rendered."""

    stock: Stock
    serial: int
    cents: int
    payee: str | None
    """One of the account's regular payees, or None for a new one."""
    tool: WritingTool
    signature: Strokes
    signing_tool: WritingTool
    forger: WritingTool | None = None
    """The forger's pen or printer, or None for a genuine check."""
    rewritten_fields: Collection[Field] = ()
    printed_serial: int | None = None
    """The serial that is printed on the face, if it differs from `serial` in the code line."""
    added_thousands: int = 0
    """The thousands that the forger inserts before the amount."""
    pasted_fields: Collection[Field] = ()
    field_tools: Mapping[Field, WritingTool] = dataclasses.field(default_factory=dict)
    """The fields that are legitimately written with another tool than `tool`."""
    added_word_tool: WritingTool | None = None
    """The tool that legitimately adds one word to the payee and to the legal amount."""


class Account:
    """A synthetic account. Some have two signers or two stocks, and 25% print their checks."""

    def __init__(self, rng: RandomSampler, assets: GeneratorAssets) -> None:
        self._rng, self._assets = rng, assets
        self.country, self._is_typed = rng.categorical(COUNTRY_WEIGHTS), rng.bernoulli(0.25)
        self._stocks = [self._sample_stock() for _ in range(rng.categorical({1: 9, 2: 1}))]
        self._names = [
            random_text.sample_person_name(rng, assets)
            for _ in range(rng.categorical({1: 6, 2: 1}))
        ]
        has_real_writers = assets.real_lines and not self._is_typed and rng.bernoulli(0.35)
        real_writers = assets.real_lines.writers[:-1] if assets.real_lines else []
        self._real_writers = rng.sample(real_writers, len(real_writers)) if has_real_writers else []
        self._signers = [self._sample_person(name, self._is_typed) for name in self._names]
        # Business checks often print one or both amounts in a separate, tamper-resistant font.
        amount_printer = self._sample_person("A", uses_printer=True).sample_tool()
        separately_printed_fields = rng.categorical(
            {(): 6, _AMOUNT_FIELDS[:1]: 1, _AMOUNT_FIELDS[1:]: 2, _AMOUNT_FIELDS: 1}
        )
        self._field_tools = dict.fromkeys(
            separately_printed_fields * self._is_typed, amount_printer
        )
        # On a money order the amount is typed, and the purchaser writes the payee by hand.
        self._issues_money_orders = self._is_typed and rng.bernoulli(0.2)
        self._code_line_seed = rng.getrandbits(32)
        self._first_serial, self._opening_date = (
            int(rng.log_uniform(100, 90_000)),
            random_text.sample_date(rng),
        )
        self._checks_per_day, self._amount_log_sigma = (
            rng.log_uniform(0.03, 3),
            rng.uniform(0.5, 1.8),
        )
        self._median_cents = rng.log_uniform(3_000, 80_000) * (50 if self.country == "IN" else 1)
        self._first_serial += round(1.3 * _HISTORY_DAYS * self._checks_per_day)
        self._regular_payee_rate = rng.uniform(0.1, 0.9)
        self._regular_payees = [self._sample_name() for _ in range(round(rng.log_uniform(2, 20)))]
        self.history = [
            self._sample_past_check()
            for _ in range(rng.randint(4, MAX_HISTORY_LENGTH) * rng.bernoulli(0.5))
        ]
        """The cleared checks, which half of the accounts have."""
        self._reference_signatures: list[Strokes] = []
        requested_count = rng.categorical({1: 3, 2: 2, 3: 4, 5: 1})
        self.reference_count = max(requested_count, len(self._stocks), len(self._signers))

    def _sample_stock(self) -> Stock:
        return draw_stock(self._rng, self._assets, self.country, not self._is_typed)

    def _sample_person(self, name: str, uses_printer: bool) -> Person:
        """Return a new person. No real writer is used twice, so a forger is never the signer."""
        real_writer = self._real_writers.pop() if self._real_writers and not uses_printer else None
        return Person(self._rng, self._assets, name, uses_printer, real_writer)

    def _sample_name(self) -> str:
        return random_text.sample_party_name(self._rng, self._assets, uppercase_probability=0.15)

    def _sample_regular_payee(self) -> str | None:
        is_regular = self._rng.bernoulli(self._regular_payee_rate)
        return self._rng.choice(self._regular_payees) if is_regular else None

    def _sample_serial(self, days: float) -> int:
        return self._first_serial + round(days * self._checks_per_day * self._rng.uniform(0.7, 1.3))

    def _sample_cents(self) -> int:
        cents = self._median_cents * math.exp(self._rng.gauss(0, self._amount_log_sigma))
        return max(100, int(round(cents, self._rng.categorical({0: 5, -2: 3, -3: 2}))))

    def _sample_past_check(self) -> PastCheck:
        days = self._rng.uniform(-_HISTORY_DAYS, 0)
        return PastCheck(
            self._sample_serial(days),
            self._opening_date + timedelta(days=days),
            Decimal(self._sample_cents()).scaleb(-2),
            self._sample_regular_payee() or self._sample_name(),
        )

    def _add_second_pen(self, spec: _CheckSpec, signer: Person) -> None:
        """With a small probability, make another pen or writer add a field or a word to `spec`."""
        rng = self._rng
        if rng.bernoulli(0.04):
            spec.field_tools = {
                rng.categorical({Field.DATE: 3, Field.PAYEE: 1}): signer.sample_tool()
            }
        elif rng.bernoulli(0.06):
            writer = signer if rng.bernoulli(0.5) else self._sample_person("A", uses_printer=False)
            spec.added_word_tool = writer.sample_tool()

    def _select_signing_tool(self, person: Person, tool: WritingTool) -> WritingTool:
        """Return the pen that `person` signs with: usually `tool`, if that is a pen."""
        pen = person.sample_pen()
        if not (tool.is_pen and self._rng.bernoulli(0.8)):
            return pen
        return (
            tool
            if isinstance(tool.renderer, HandwritingRenderer)
            else replace(tool, renderer=pen.renderer)
        )

    def _apply_fraud(self, spec: _CheckSpec, fraud: str) -> None:
        """Modify `spec` to contain `fraud`.

        Most forgers match the ink colour, or use a printer too.
        """
        rng, uses_printer = self._rng, self._is_typed and self._rng.bernoulli(0.85)
        forger = self._sample_person(self._names[0], uses_printer)
        spec.forger = forger.sample_tool()
        # A pasted amount comes from another check, so its ink matches less often.
        if rng.bernoulli(0.5 if fraud == PASTED else 0.7):
            spec.forger = replace(spec.forger, colour=spec.tool.colour)
        if fraud not in (RAISED, PASTED):
            spec.payee = None
        if fraud == WASHED:
            spec.rewritten_fields = [Field.PAYEE]
            return
        if fraud == RAISED and spec.cents < 100_000 and rng.bernoulli(0.6):
            spec.cents, spec.added_thousands = (
                max(spec.cents, 10_000 + spec.cents % 10_000),
                rng.randint(1, 9),
            )
            return
        spec.cents = round(
            spec.cents * (rng.log_uniform(3, 30) if fraud == RAISED else rng.log_uniform(1, 12))
        )
        if fraud == RAISED:
            spec.rewritten_fields = _AMOUNT_FIELDS
            return
        if fraud == PASTED:
            spec.pasted_fields = _AMOUNT_FIELDS
            return
        spec.serial += rng.randint(0, 300) * rng.bernoulli(0.6)
        signature_scale, spec.signing_tool = (
            spec.signing_tool.signature_scale,
            self._select_signing_tool(forger, spec.forger),
        )
        if fraud == TRACED or (fraud == COUNTERFEIT and rng.bernoulli(0.5)):
            spec.signing_tool = replace(spec.signing_tool, signature_scale=signature_scale)
            source_signature = (
                rng.choice(self._reference_signatures) if rng.bernoulli(0.3) else spec.signature
            )
            spec.signature = [
                stroke + 0.012 * rng.white_noise(len(stroke), 2) for stroke in source_signature
            ]
        else:
            imitated_signature = perturb_signature(rng, spec.signature, rng.uniform(0.1, 0.18))
            spec.signature = rng.choice([imitated_signature, forger.base_signature])
        # The person who fills in the account's checks may also forge the signature. Some
        # counterfeits are made from a scan of a genuine check, including its handwriting.
        if fraud != FORGED_SIGNATURE and (fraud != COUNTERFEIT or rng.bernoulli(0.7)):
            spec.tool, spec.field_tools, spec.added_word_tool = spec.forger, {}, None
        if fraud == COUNTERFEIT:
            counterfeit = make_counterfeit(rng, self._assets, spec.stock)
            spec.stock = self._sample_stock() if rng.bernoulli(0.3) else counterfeit
            spec.serial = int(rng.log_uniform(100, 90_000)) if rng.bernoulli(0.5) else spec.serial
            # Some forgers renumber the face of each copy, and reuse one code line.
            if rng.bernoulli(0.2):
                spec.printed_serial = spec.serial + rng.randint(1, 60)

    def _render_check(
        self, spec: _CheckSpec, issue_date: date, omitted: Collection[Field]
    ) -> tuple[Image.Image, Layout]:
        """Draw and capture the check of `spec`, and return its image and ground-truth layout."""
        rng, stock, forger = self._rng, spec.stock, spec.forger or spec.tool
        writers = (
            [spec.tool, forger] if spec.rewritten_fields or spec.pasted_fields else [spec.tool]
        )
        is_handwritten = any(tool.is_pen for tool in writers)
        content = CheckContent(rng, self._assets, self.country, is_handwritten, spec.tool.renderer)
        content.language, content.issue_date, content.date_format_rng = (
            stock.language,
            issue_date,
            RandomSampler(spec.tool.date_format_seed),
        )
        content.cents = content.legal_cents = min(spec.cents, 10**10)
        code_line = code_lines.sample_code_line(
            RandomSampler(self._code_line_seed), self.country, str(spec.serial), content.cents
        )
        code_line = code_line.split(AMOUNT)[0].strip()
        page = stock.render_page(self._assets, code_line, str(spec.printed_serial or spec.serial))
        canvas = CheckCanvas(rng, stock, page)
        donor = canvas.copy() if spec.pasted_fields else None
        added_words = amounts.spell_number(
            rng, spec.added_thousands * 1000, self.country, stock.language
        )
        forged_prefixes = {
            Field.COURTESY_AMOUNT: str(spec.added_thousands),
            Field.LEGAL_AMOUNT: added_words.capitalize(),
        }
        for field in _WRITTEN_FIELDS:
            if (
                field in omitted
                or field not in stock.field_positions
                or (field is Field.MEMO and rng.bernoulli(0.5))
            ):
                continue
            markup = (
                spec.payee if field is Field.PAYEE and spec.payee else content.sample_markup(field)
            )
            tool = spec.field_tools.get(field, spec.tool)
            if donor and field in spec.pasted_fields:
                canvas.write(field, [(content.sample_markup(field), tool)])
                donor.write(field, [(markup, forger)])
            elif field in spec.rewritten_fields:
                canvas.erase_chemically(field, content.sample_markup(field), tool)
                canvas.write(field, [(markup, forger)])
            elif spec.added_thousands and field in forged_prefixes:
                unprefixed = markup.removeprefix("RM").lstrip("$#=*£€₹ ")
                canvas.write(field, [(forged_prefixes[field], forger), (unprefixed, tool)])
            elif (
                spec.added_word_tool
                and field in _TEXT_FIELDS
                and (match := _FIRST_WORD_AND_REST.match(markup))
            ):
                tools = rng.categorical(
                    {(spec.added_word_tool, tool): 3, (tool, spec.added_word_tool): 1}
                )
                canvas.write(field, list(zip(match.groups(), tools, strict=True)))
            else:
                canvas.write(field, [(markup, tool)])
        if Field.SIGNATURE not in omitted:
            canvas.sign(spec.signature, spec.signing_tool)
        return canvas.capture_image(self._is_typed and rng.bernoulli(0.12), donor)

    def generate_check(
        self, index: int, fraud: str | None = None, omitted: Collection[Field] = ()
    ) -> tuple[Image.Image, Layout, date]:
        """Return the image, ground-truth layout and date of the account's check number `index`.

        `fraud` is one of FRAUD_KINDS, and `omitted` fields are left blank. The first
        `reference_count` checks include every signer and stock.
        """
        rng, is_reference = self._rng, index < self.reference_count
        variant_index = index if is_reference else rng.randrange(2)
        stock, signer = (
            self._stocks[variant_index % len(self._stocks)],
            self._signers[variant_index % len(self._signers)],
        )
        days_since_opening = rng.uniform(0, 30) if is_reference else rng.uniform(30, 400)
        serial, cents = self._sample_serial(days_since_opening) + index, self._sample_cents()
        tool = signer.sample_tool()
        spec = _CheckSpec(
            stock,
            serial,
            cents,
            self._sample_regular_payee(),
            tool,
            signer.sample_signature(),
            self._select_signing_tool(signer, tool),
            field_tools=self._field_tools,
        )
        if tool.is_pen:
            self._add_second_pen(spec, signer)
        elif self._issues_money_orders:
            purchaser = self._sample_person("A", uses_printer=False)
            spec.field_tools = {**spec.field_tools, Field.PAYEE: purchaser.sample_tool()}
        self._reference_signatures += [spec.signature] * is_reference
        if fraud:
            rounding_cents = 100 if cents % 100 == 0 else 1
            self._apply_fraud(spec, fraud)
            spec.cents -= spec.cents % rounding_cents
        issue_date = self._opening_date + timedelta(days=days_since_opening)
        return *self._render_check(spec, issue_date, omitted), issue_date
