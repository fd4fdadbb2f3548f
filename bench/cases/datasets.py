"""Functions whose time goes to labels, files or Dask, beside the same steps written by hand."""

import numpy as np
import xarray as xr

import noise
import recognition
import tropical
from bench.inputs import GLYPHS, matrix, noisy_copies
from bench.registry import Contest, Context, case, close
from recognition import lattice, template


@case("identity 1000")
def identity(context: Context) -> Contest:
    n = context.count(1000, axes=2)
    return Contest(
        lambda _: tropical.identity(n), {"NumPy": lambda: np.where(np.eye(n, dtype=bool), 0, -np.inf)}, threaded=False
    )


@case("{function} the gray profile", function="truncate")
@case("{function} the gray profile", function="rescale")
@case("{function} the gray profile", function="share_between")
def profiles(context: Context, function: str) -> Contest:
    profile = noise.published_profile("gray")
    distance, share = profile["distance"], profile["share"]
    ours, by_hand = {
        "truncate": (lambda _: noise.truncate(profile, 30)["share"], lambda: (near := share.loc[-30:30]) / near.sum()),
        "rescale": (
            lambda _: noise.rescale(profile, 0.25)["share"],
            lambda: share.groupby(distance.copy(data=np.sign(distance) * np.ceil(abs(distance) / 4))).sum(),
        ),
        "share_between": (lambda _: noise.share_between(profile, -30, 30), lambda: share.loc[-30:30].sum()),
    }[function]
    return Contest(ours, {"xarray": by_hand}, close, threaded=False)


@case("save and load {count} photographs of {side}x{side}", count=2, side=50)
@case("save and load {count} photographs of {side}x{side}", count=12, side=512)
def storing(context: Context, count: int, side: int) -> Contest:
    memory = lattice.learn(recognition.photographs(count, context.count(side, axes=2)))
    path = context.scratch / "memory.nc"

    def ours(_: int) -> xr.Dataset:
        recognition.save(memory, path)
        return recognition.load(path)

    def by_hand() -> xr.Dataset:
        memory.to_netcdf(path, engine="h5netcdf", encoding={"input": {"zlib": True, "complevel": 1}})
        return xr.load_dataset(path, engine="h5netcdf")

    return Contest(ours, {"xarray, compressed": by_hand}, xr.Dataset.equals, threaded=False)


@case("dot chunked DataArray 512")
def chunked_dot(context: Context) -> Contest:
    n = context.count(512, axes=3)
    a, b = (
        xr.DataArray(matrix(context, (n, n), "float64"), dims=dims).chunk(n // 4) for dims in (("i", "k"), ("k", "j"))
    )
    return Contest(
        lambda workers: tropical.dot(a, b, "k").compute(num_workers=workers),
        {"xarray on Dask": lambda: (a + b).max("k").compute(num_workers=1)},
    )


@case("template.recall chunked DataArray, 62,000 glyphs")
def chunked_recall(context: Context) -> Contest:
    glyphs = recognition.render(GLYPHS).values
    memory, (copies, truth) = template.learn(glyphs), noisy_copies(context, glyphs, context.count(1000), peak_rate=0.3)
    images, stored = (
        xr.DataArray(copies, dims=("sample", "y", "x")).chunk(sample=8000),
        glyphs.reshape(62, -1).astype("f4"),
    )
    nearest = (images.data.reshape(len(copies), -1).astype("f4") @ stored.T - stored.sum(axis=1) / 2).argmax(axis=1)
    return Contest(
        lambda workers: template.recall(memory, images).compute(num_workers=workers),
        {"nearest neighbour on Dask": lambda: nearest.compute(num_workers=1)},
        lambda ours, _: (ours["winner"] == truth).mean() > 0.98,
    )
