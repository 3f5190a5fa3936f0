"""One file per likelihood. `registry.FAMILIES` lists them; `base.Family` is their contract."""
