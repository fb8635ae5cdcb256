"""audit.py POLICY WHEEL BINARY: fails unless auditwheel finds that both need no more than a manylinux policy gives."""

import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

policy, wheel, binary = sys.argv[1:]
with tempfile.TemporaryDirectory() as folder:
    # auditwheel reads only wheels, so the binary rides in a copy of this one.
    copy = shutil.copy(wheel, folder)
    with zipfile.ZipFile(wheel) as old, zipfile.ZipFile(copy, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name) + (b"patchlens/binary,,\n" if name.endswith("/RECORD") else b""))
        new.write(binary, "patchlens/binary")
    report = subprocess.check_output(["auditwheel", "show", copy], text=True)

tag = re.findall(r'platform\s+tag:\s+"(\w+)"', report)[0]
print(f"{Path(wheel).name} and the binary are consistent with {tag}")
if not tag.startswith("manylinux_2_") or int(tag.split("_")[2]) > int(policy.split("_")[2]):
    sys.exit(f"they need more than {policy}: {report}")
