"""Run the exported C on a Cortex-M3 under QEMU."""

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tellerline_training.edge.validator import ValidatorResult
from tellerline_training.synthetic.text_masks import Pixels

TOOLS = ("arm-none-eabi-gcc", "qemu-system-arm")
_SOURCE_DIRECTORY = Path(__file__).parent
_FLASH_SLOT_BYTES, _BUILTIN_SOURCES = 128 * 1024, ("tellerline.c", "tellerline_model.c")
_COMPILE_COMMAND = ("arm-none-eabi-gcc", "-mcpu=cortex-m3", "-mthumb", "-std=c99", "-O2")
_QEMU_COMMAND = (
    *("qemu-system-arm", "-M", "mps2-an385", "-nic", "none", "-display", "none"),
    *("-semihosting-config", "enable=on,target=native", "-icount", "shift=10", "-kernel"),
)


@dataclass(frozen=True)
class EmulatorRun:
    """The classification of one image, with its instruction count and its peak stack size."""

    result: ValidatorResult
    instruction_count: int
    stack_bytes: int


def _run_tool(command: Sequence[str | Path], directory: Path) -> str:
    return subprocess.run(
        command, cwd=directory, check=True, stdout=subprocess.PIPE, text=True, timeout=300
    ).stdout


def run_emulated(
    sources: Sequence[Path],
    include_directories: Sequence[Path],
    work_directory: Path,
    flags: Sequence[str] = (),
) -> list[list[int]]:
    """Return the rows of numbers that the program prints. It may open files in `work_directory`."""
    board_arguments = (
        "--specs=rdimon.specs",
        "-nostartfiles",
        f"-T{_SOURCE_DIRECTORY / 'board.ld'}",
        _SOURCE_DIRECTORY / "board.c",
    )
    include_flags = (f"-I{directory}" for directory in (_SOURCE_DIRECTORY, *include_directories))
    _run_tool(
        [
            *_COMPILE_COMMAND,
            *flags,
            *include_flags,
            *board_arguments,
            *sources,
            "-lm",
            "-o",
            "program.elf",
        ],
        work_directory,
    )
    return [
        list(map(int, line.split()))
        for line in _run_tool([*_QEMU_COMMAND, "program.elf"], work_directory).splitlines()
    ]


def link_library(export_directory: Path, work_directory: Path) -> Path:
    """Link the exported C with `-nostdlib`, which fails if it calls a library function."""
    flags = ("-ffreestanding", "-nostdlib", "-Wall", "-Wextra", "-Werror", "-Wl,-e,tl_classify")
    _run_tool(
        [*_COMPILE_COMMAND, *flags, *sorted(export_directory.glob("*.c")), "-o", "library.elf"],
        work_directory,
    )
    return work_directory / "library.elf"


def measure_footprint(export_directory: Path, work_directory: Path) -> tuple[int, int]:
    """Return the bytes of flash and of static RAM."""
    sizes = _run_tool(
        ["arm-none-eabi-size", link_library(export_directory, work_directory)], work_directory
    )
    text, data, bss = map(int, sizes.splitlines()[1].split()[:3])
    return text + data, data + bss


def classify_images(
    export_directory: Path,
    images: Sequence[Pixels],
    work_directory: Path,
    blobs: Sequence[bytes] = (),
) -> list[EmulatorRun]:
    """Classify `images` with the compiled-in models, or with `blobs` loaded at run time."""
    np.stack(images).tofile(work_directory / "images.bin")
    sources = [_SOURCE_DIRECTORY / "classify.c", *sorted(export_directory.glob("*.c"))]
    if blobs:
        # Each blob is padded to a slot with 0xFF, as erased flash is.
        slots = (blob.ljust(_FLASH_SLOT_BYTES, b"\xff") for blob in blobs)
        (work_directory / "blobs.bin").write_bytes(b"".join(slots))
        sources = [source for source in sources if source.name not in _BUILTIN_SOURCES]
    rows = run_emulated(
        sources, [export_directory], work_directory, ["-DTL_LOAD_BLOBS"] if blobs else []
    )
    return [
        EmulatorRun(
            ValidatorResult(status, design, rotation, (first_distance, second_distance), model),
            *costs,
        )
        for status, design, rotation, first_distance, second_distance, model, *costs in rows
    ]
