"""Tables of irregular and common abbreviations."""


def _parse_table(text: str) -> dict[str, tuple[str, ...]]:
    """Parse comma-separated entries of the form word=abbreviation/abbreviation."""
    entries = (entry.strip().split("=") for entry in text.split(","))
    return {word: tuple(abbreviations.split("/")) for word, abbreviations in entries}


REGIONS = _parse_table(
    """alabama=al, alaska=ak, arizona=az, arkansas=ar, california=ca/calif, colorado=co,
    connecticut=ct, delaware=de, florida=fl, georgia=ga, hawaii=hi, idaho=id, illinois=il,
    indiana=in, iowa=ia, kansas=ks, kentucky=ky, louisiana=la, maine=me, maryland=md,
    massachusetts=ma/mass, michigan=mi, minnesota=mn, mississippi=ms, missouri=mo, montana=mt,
    nebraska=ne, nevada=nv, new hampshire=nh, new jersey=nj, new mexico=nm, new york=ny,
    new york city=nyc, north carolina=nc, north dakota=nd, ohio=oh, oklahoma=ok, oregon=or,
    pennsylvania=pa, rhode island=ri, south carolina=sc, south dakota=sd, tennessee=tn, texas=tx,
    utah=ut, vermont=vt, virginia=va, washington=wa, west virginia=wv, wisconsin=wi, wyoming=wy,
    united states=us, alberta=ab, british columbia=bc, manitoba=mb, ontario=on, quebec=qc,
    saskatchewan=sk"""
)
"""The abbreviations of US states and Canadian provinces, by full name."""

WORDS = _parse_table(
    """administration=admin, american=amer/am, apartments=apts, associates=assoc,
    association=assn/assoc, authority=auth, avenue=ave, brothers=bros, building=bldg, center=ctr,
    centre=ctr, commission=comm, committee=cmte/comm, communications=comm, construction=const,
    cooperative=coop, county=cnty, credit union=cu, department=dept, development=dev,
    district=dist, division=div, doctor=dr, electric=elec, enterprises=ent, equipment=equip,
    federal=fed, federal credit union=fcu, federation=fed, financial=fin, fort=ft,
    foundation=fdn, general=gen, government=govt, group=grp, hospital=hosp, industries=ind,
    institute=inst, insurance=ins, international=intl, laboratories=labs, management=mgmt,
    manufacturing=mfg, market=mkt, medical=med, mortgage=mtg, mount=mt, mutual=mut,
    national=natl, political action committee=pac, products=prod, road=rd, saint=st,
    service=svc, services=svcs, society=soc, street=st, systems=sys, technologies=tech,
    technology=tech, township=twp, university=univ"""
)
"""The abbreviations of words and phrases that are common in names, the most common first."""

LEGAL_FORMS = _parse_table(
    "incorporated=inc, company=co, corporation=corp, limited=ltd, private=pvt, limitee=ltee"
)
"""The abbreviation of each suffix that gives a company's legal form."""

IRREGULAR_NICKNAMES = _parse_table(
    """anthony=tony, charles=chuck, edward=ted, elizabeth=beth/betty/liz, henry=hank,
    james=jim/jimmy, margaret=peggy, rebecca=becky, richard=dick, robert=bob/bobby,
    theodore=ted, thomas=tom/tommy, william=bill/billy"""
)
"""Common nicknames that do not start with the same two letters as the name."""

SPELT_NUMBERS = {
    word: str(number)
    for words in (
        "one two three four five six seven eight nine ten",
        "first second third fourth fifth sixth seventh eighth ninth tenth",
    )
    for number, word in enumerate(words.split(), 1)
} | {"ii": "2", "iii": "3", "iv": "4"}
"""The digits for each cardinal, ordinal or Roman numeral: "2" for "two", "second" and "ii"."""
