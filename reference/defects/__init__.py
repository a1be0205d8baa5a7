"""Bugs to switch on with `REFERENCE_DEFECT=name`. Each is a small override of a correct reconciler."""

from reference.defects import general, latent, upstream, worldly
from reference.runtime.reconciler import Reconciler

DEFECTS: dict[str, type[Reconciler]] = upstream.DEFECTS | worldly.DEFECTS | latent.DEFECTS | general.DEFECTS

# These need no code: each is an overlay of the same name in manifests/defects/.
MANIFEST_DEFECTS = ["finalizers-rule-missing"]
