def install(site, group, **entries):
    """Returns ``site``, where a distribution with these entry points is now found if it is on the path."""
    (record := site / "own-1.dist-info").mkdir(parents=True)
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: own\nVersion: 1\n")
    lines = [f"[{group}]", *(f"{name} = {place}" for name, place in entries.items())]
    (record / "entry_points.txt").write_text("\n".join(lines))
    return site
