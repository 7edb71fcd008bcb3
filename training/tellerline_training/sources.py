"""The public data sets that the bundled models are trained on, each with its licence."""

from tellerline.registry.packages import DataSet

NAME_SOURCES = {
    "US Social Security first names and Census 1990 surnames": "public domain",
    "Names from New York City Council, the FEC and OFAC": "public records",
    "Canadian federal vendors (GoC-Spending)": "MIT",
    "OpenStreetMap's name-suggestion-index": "BSD-3-Clause",
}
CHECK_SOURCES = {
    "Handwriting fonts, from npm's font packages": "OFL-1.1, Apache-2.0 and MIT",
    "Debian's fonts and SCOWL's word lists": "free licences, by package",
    "E-13B glyphs (Zachary Schneider)": "OFL-1.1",
    "CMC-7 look-alike font (Harold Lohner)": "public domain",
    "MNIST (LeCun, Cortes, Burges), writers from QMNIST (Yadav, Bottou)": "not stated",
    "Pen-written characters (Bishwaprotapi/Hand-Written)": "MIT",
    **NAME_SOURCES,
    "Names by country, from Faker and indian-names": "MIT and BSD-3-Clause",
    "Banknote images, as listed in the model cards": "mostly not stated; CC BY 4.0 in part",
}
_PRINT_SOURCES = {"Printed faces, from npm's font packages": "OFL-1.1, Apache-2.0 and UFL-1.0"}
FRAUD_SOURCES = {
    **_PRINT_SOURCES,
    "Real lines: Copiste d'un jour, DHSD and Testaments de Poilus, training parts": "CC BY 4.0",
    "Pretrained weights of timm/resnet18.a1_in1k (Wightman), learned from ImageNet": "Apache-2.0",
}
READER_SOURCES = {
    **_PRINT_SOURCES,
    "Real lines: Copiste d'un jour, DHSD, Testaments de Poilus, Memorials for Jane Lathrop "
    "Stanford, Peraire and Tapus, training parts": "CC BY 4.0",
    "Real code lines (Doubango tesseractMICR), training part": "BSD-3-Clause",
    "English word frequencies (Robyn Speer's wordfreq)": "CC BY-SA 4.0",
}


def list_data_sets(sources: dict[str, str]) -> list[DataSet]:
    return [DataSet(name=name, licence=licence) for name, licence in sources.items()]
