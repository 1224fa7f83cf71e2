"""A picture for each story: a view of the county, with a landmark that suits its section."""

from random import Random

from gateformer.demo.newspaper import Story

INKS = "sky", "light", "middle", "dark", "bright"
PALETTES = [
    ("#f3dfc1", "#fffaf0", "#5f8f9c", "#1f3b4d", "#d9583b"),
    ("#cfe3e4", "#fbf8ef", "#4f8a7b", "#1d3f3c", "#eba83a"),
    ("#f2c9b4", "#fff6ea", "#b5654f", "#3f2b3d", "#f0b23e"),
    ("#d5d9ec", "#fbf9f4", "#6573a8", "#232a52", "#e9765b"),
    ("#ece4b8", "#fffdf2", "#84994f", "#2f4530", "#cf5a37"),
    ("#bcd8ea", "#fdfbf5", "#3f7cac", "#17324d", "#f2b544"),
    ("#ecd3d6", "#fffaf6", "#96607f", "#38243f", "#e2803f"),
]
LANDMARKS = {
    "business": {  # office blocks
        "dark": "M-62 0v-70h34V0zM-24 0v-104l22-16 22 16V0zM24 0v-54h38V0z",
        "light": "".join(f"M-15 -{y}h26v5h-26zM31 -{y // 2}h24v3h-24z" for y in range(22, 99, 15)),
        "bright": "".join(f"M{x} -{y}h7v9h-7z" for x in (-55, -42) for y in (26, 43, 60)),
    },
    "culture": {  # a big top
        "light": "M-58 0v-44H58V0z",
        "bright": "M-68-44Q-24-62 0-98Q24-62 68-44zM0-120l22 6-22 7zM-46 0v-44h9V0zM37 0v-44h9V0z",
        "dark": "M-18 0Q-4-18 0-44Q4-18 18 0zM-1-96v-24h2v24zM-68-46H68v5H-68z",
    },
    "environment": {  # firs
        "dark": "".join(
            f"M{x - 2} 0v-{y}h4V0z" + "".join(f"M{x} -{y + up}l-19 32h38z" for up in (8, 24, 40))
            for x, y in [(-58, 40), (-20, 72), (22, 52), (60, 34)]
        ),
    },
    "food": {  # a bottle, a glass and a cheese
        "dark": "M-46 0v-64q0-18 14-26v-28h12v28q14 8 14 26V0z",
        "light": "M-41-50h30v30h-30zM2-70h30q2 30-13 34v32h11v4H4v-4h11v-32Q0-40 2-70z",
        "bright": "M-33-120h14v13h-14zM5-56h24q-2 16-12 17Q7-40 5-56zM38 0v-14l46-20V0z",
    },
    "health": {  # a hospital
        "light": "M-66 0v-56h36v-44h60v44h36V0z",
        "bright": "M-6-88H6v12h12v12H6v12H-6v-12h-12v-12h12z",
        "dark": "M-10 0v-28h20V0zM-58-44h24v8h-24zm0 16h24v8h-24zM34-44h24v8H34zm0 16h24v8H34z",
    },
    "politics": {  # the town hall
        "dark": "M-55 0v-66H55V0zM-28-80a28 28 0 0 1 56 0zM-1-106v-24h2v24z",
        "light": "M-66-62v-7L0-94l66 25v7zM-70 0v-8H70v8z"
        + "".join(f"M{x} -8v-51h10v51z" for x in range(-55, 50, 20)),
        "bright": "M1-130h18v10H1z",
    },
    "science": {  # an observatory
        "bright": "M4-78l44-40 10 11-44 40z",
        "light": "M-42-52a42 42 0 0 1 84 0z",
        "dark": "M-48-52h96v8h-5V0H10v-28h-20V0h-33v-44h-5z",
    },
    "sport": {  # a cup
        "light": "M-50-104H50q0 38-50 40-50-2-50-40zm8 7q4 24 42 26 38-2 42-26z",
        "bright": "M-30-112h60q0 52-24 60v22h14v8h-40v-8h14v-22q-24-8-24-60z",
        "dark": "M-28 0v-22h56V0z",
    },
    "technology": {  # a dish
        "dark": "M-34 0l20-60H2L22 0H10L-6-42-22 0zM4-76l30-32 3 3L7-73z",
        "light": "M-34-114A54 54 0 0 0 42-38z",
        "bright": "M37-115a7 7 0 1 0 .1 0z",
    },
    "travel": {  # a train on a viaduct
        "dark": "".join(
            f"M{x} 0v-62h60V0h-8v-28a22 22 0 0 0-44 0V0z" for x in range(-210, 210, 60)
        ),
        "light": "".join(f"M{x} -86h65v22h-65z" for x in (-100, -32, 36)),
        "bright": "".join(f"M{x} -80h10v8h-10z" for x in range(-96, 100, 17)),
    },
}
"""Each ink's SVG path, from the back to the front. The origin is the middle of the foot."""


def picture(story: Story) -> str:
    """A topic's stories take the palettes in turn, so that a rail's differ."""
    turn = Random(story.topic).randrange(len(PALETTES)) + int(story.id.rpartition("-")[2])
    inks, rng = dict(zip(INKS, PALETTES[turn % len(PALETTES)], strict=True)), Random(story.id)

    def shape(ink: str, path: str, more: str = "") -> str:
        return f'<path fill="{inks[ink]}" d="{path}" {more}/>'

    def hill(height: int, reach: int) -> str:
        a, b, c, d = (height + rng.randint(-most, most) for most in (12, reach, reach, 12))
        return f"M0 {a}C100 {b} 200 {c} 300 {d}V200H0z"

    side, sun = rng.choice([-1, 1]), rng.randint(16, 28)
    place = f'transform="translate({150 + side * rng.randint(10, 50)} 176) scale({side} 1)"'
    shapes = [
        shape("sky", "M0 0H300V200H0z"),
        shape("bright", f"M{150 - side * 95} {rng.randint(30, 70)}a{sun} {sun} 0 1 0 .1 0"),
        shape("light", far := hill(100, 60)) + shape("middle", far, 'opacity=".4"'),
        shape("middle", hill(125, 45)),
        *(shape(ink, path, place) for ink, path in LANDMARKS[story.section].items()),
        shape("dark", "M0 175H300V200H0z"),
    ]
    return f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 300 200">{"".join(shapes)}</svg>'
