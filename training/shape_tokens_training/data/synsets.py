"""The 55 categories of ShapeNetCore v2: each folder is named by a WordNet synset."""

# Plain "can" is left out, since it is in common use for both ashcan and tin_can.
_SYNSETS = """
02691156 airplane plane, 02747177 ashcan trash_bin, 02773838 bag, 02801938 basket, 02808440 bathtub,
02818832 bed, 02828884 bench, 02843684 birdhouse, 02871439 bookshelf, 02876657 bottle, 02880940 bowl, 02924116 bus,
02933112 cabinet, 02942699 camera, 02946921 tin_can, 02954340 cap, 02958343 car, 02992529 cellphone,
03001627 chair, 03046257 clock, 03085013 keyboard, 03207941 dishwasher, 03211117 display monitor, 03261776 earphone,
03325088 faucet, 03337140 file file_cabinet, 03467517 guitar, 03513137 helmet, 03593526 jar, 03624134 knife,
03636649 lamp, 03642806 laptop, 03691459 loudspeaker speaker, 03710193 mailbox, 03759954 microphone,
03761084 microwave, 03790512 motorcycle, 03797390 mug, 03928116 piano, 03938244 pillow, 03948459 pistol,
03991062 pot flowerpot, 04004475 printer, 04074963 remote remote_control, 04090263 rifle, 04099429 rocket,
04225987 skateboard, 04256520 sofa couch, 04330267 stove, 04379243 table, 04401088 telephone, 04460130 tower,
04468005 train, 04530566 vessel watercraft, 04554684 washer
"""
NAMES = {alias: words[1] for words in map(str.split, _SYNSETS.split(",")) for alias in words}
SYNSETS = {alias for alias in NAMES if alias.isdigit()}


def category_name(word: str) -> str:
    """One spelling for a category, whether `word` is its synset or any of its names."""
    key = word.strip().casefold().replace(" ", "_")
    return NAMES.get(key, key)
