"""Render an export's data as C source. All the logic is in runtime/."""

import textwrap
from collections.abc import Mapping, Sequence

from tellerline_training.edge.blob import make_design_records
from tellerline_training.edge.sensor import Sensor

_BANNER = "/* SPDX-License-Identifier: Apache-2.0 */\n/* Written by `tellerline export-edge`. */"


def _render_header(name: str, constants: Mapping[str, int], *includes: str) -> str:
    guard = name.upper().replace(".", "_")
    lines = [
        f"{_BANNER}\n#ifndef {guard}\n#define {guard}\n",
        *(f'#include "{include}"\n' for include in includes),
        *(f"#define TL_{constant.upper()} {value}" for constant, value in constants.items()),
        "\n#endif\n",
    ]
    return "\n".join(lines)


def _render_model_source(
    blobs: Mapping[str, bytes], designs: Sequence[str], version: str, checksum: str
) -> str:
    lines = [
        f'{_BANNER}\n#include "tellerline.h"\n',
        f'const char tl_model_version[] = "{version}";',
        f'const char tl_model_checksum[] = "{checksum}";\n',
        "const tl_design tl_designs[TL_DESIGNS] = {",
        *(
            f'    {{"{r.name}", {r.cents}u, {r.note}u, {r.is_back:d}u, {r.has_other_face:d}u}},'
            for r in make_design_records(designs)
        ),
        "};\n",
    ]
    for code, blob in blobs.items():
        lines.append(f"static const uint8_t blob_{code}[{len(blob)}] = {{")
        rows = (", ".join(map(str, blob[start : start + 20])) for start in range(0, len(blob), 20))
        lines += [textwrap.indent(",\n".join(rows), "    "), "};\n"]
    names = ", ".join(f"blob_{code}" for code in blobs)
    sizes = ", ".join(f"{len(blob)}u" for blob in blobs.values())
    lines.append(f"const uint8_t *const tl_blobs[TL_MODELS] = {{{names}}};")
    lines.append(f"const uint32_t tl_blob_bytes[TL_MODELS] = {{{sizes}}};\n")
    return "\n".join(lines)


def render_sources(
    sensor: Sensor, blobs: Mapping[str, bytes], designs: Sequence[str], version: str, checksum: str
) -> dict[str, str]:
    """Return the generated files by name. `designs` are those of all the `blobs`, in order."""
    counts = {"models": len(blobs), "designs": len(designs)}
    return {
        "tellerline_sensor.h": _render_header("tellerline_sensor.h", vars(sensor)),
        "tellerline_model.h": _render_header("tellerline_model.h", counts, "tellerline_sensor.h"),
        "tellerline_model.c": _render_model_source(blobs, designs, version, checksum),
    }
