"""Each operation's options, with their defaults, limits and help, declared once for every interface."""

from dataclasses import dataclass

from .schema import Options, option

USUAL_TOKENS, MAX_TOKENS = 4096, 65_536
MAX_POINTS = 50_000_000
MAX_SURVEY_POINTS = 250_000_000  # the tokens of more might not fit in 4 GB
MAX_VERTICES = 5_000_000
MAX_TEXTURED_FACES = 2_000_000
MAX_MORPH_POINTS = 5_000_000  # over all the legs of a morph
SAMPLES_PER_TOKEN = 64
AUTOMATIC_SCAN_POINTS = 320_000  # a VGA depth frame fits; more would take longer, and be no more accurate
NAMING_TOKENS = 1024  # more would not change a name


@dataclass(frozen=True, kw_only=True)
class SeededOptions(Options):
    seed: int = option(0, "The same seed gives the same result", high=2**31 - 1)


@dataclass(frozen=True, kw_only=True)
class EncodeOptions(SeededOptions):
    tokens: int = option(
        0, "More tokens keep more detail. 0 chooses 4,096, or more if the shape needs them", high=MAX_TOKENS
    )

    @property
    def count(self) -> int:
        """The tokens that were asked for, or else the usual number."""
        return self.tokens or USUAL_TOKENS

    @property
    def samples(self) -> int:
        """How many points to draw from a mesh."""
        return max(SAMPLES_PER_TOKEN * self.count, 16_384)

    @property
    def scan_points(self) -> int:
        """The most points of a scan to judge one by one. Beyond it, neighbours are averaged."""
        return max(SAMPLES_PER_TOKEN // 2 * self.tokens, 32_768) if self.tokens else AUTOMATIC_SCAN_POINTS


@dataclass(frozen=True, kw_only=True)
class SurfaceOptions(SeededOptions):
    steps: int = option(0, "Steps of the Heun solver; 0 leaves it to the model", high=1000)
    likelihood: bool = option(False, "Add each point's log-likelihood under the shape, as an attribute")
    uvw: bool = option(False, "Add where in the unit cube of noise each point comes from, as an attribute")


@dataclass(frozen=True, kw_only=True)
class DecodeOptions(SurfaceOptions):
    points: int = option(100_000, "How many points to make", low=1, high=MAX_POINTS)
    normals: str = option(
        "auto",
        "auto uses the model's outward normals if it has them; zero-shot derives unsigned ones from the flow",
        choices=("auto", "zero-shot"),
    )
    even: bool = option(False, "Space the points evenly, as blue noise, for instancing and scattering")
    clean: bool = option(False, "Draw a few more points than asked for, and drop the least likely")


@dataclass(frozen=True, kw_only=True)
class MeshOptions(SurfaceOptions):
    points: int = option(100_000, "About how many vertices to make", low=100, high=MAX_VERTICES)
    solid: bool = option(False, "Make it watertight: close its holes, and give open sheets a thickness")
    faces: int = option(0, "Simplify it to at most about this many triangles; 0 sets no limit", high=2 * MAX_VERTICES)

    @property
    def budget(self) -> int:
        """The triangles that were asked for. A mesh has two for each vertex."""
        return self.faces if self.faces == self.limit else 2 * self.points

    @property
    def limit(self) -> int:
        """More triangles than this are over the budget: `points` is a rough wish, and `faces` a firm one."""
        return min(self.faces or 3 * MAX_VERTICES, int(2.6 * self.points))


@dataclass(frozen=True, kw_only=True)
class MatchOptions(SeededOptions):
    turn: bool = option(False, "Find which way each shape faces about its up axis, and turn on the way to the next")


@dataclass(frozen=True, kw_only=True)
class InterpolateOptions(MatchOptions, EncodeOptions):
    pass


@dataclass(frozen=True, kw_only=True)
class MorphOptions(MatchOptions):
    points: int = option(100_000, "How many points move from shape to shape", low=1, high=MAX_MORPH_POINTS)
    mesh: bool = option(False, "Make a surface that starts and ends as the shapes' own meshes, not points")


@dataclass(frozen=True, kw_only=True)
class BakeOptions(Options):
    texture: int = option(
        0, "The baked texture's side in pixels; 0 is 1,024, or 2,048 for a detailed source", high=8192
    )


@dataclass(frozen=True, kw_only=True)
class RankingOptions(Options):
    top: int = option(0, "How many to list; 0 is five, or every label that was given", high=1_000_000)
