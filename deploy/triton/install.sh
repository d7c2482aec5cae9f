#!/usr/bin/env bash
# Installs NVIDIA's Triton server from its nvidia-pytriton wheel, for Linux on x86-64.
#   install.sh PYTHON FOLDER
# PYTHON is 3.11 to 3.13, and has redrange[models].
# FOLDER/bin/tritonserver then runs the server, on CPU or GPU.
set -euo pipefail
python=$1
folder=$(realpath -m "$2")
ask() { "$python" -c "import sysconfig; print(sysconfig.$1)"; }
version=$(ask 'get_python_version()')
case $version in
  3.11 | 3.12 | 3.13) ;;
  *)
    echo "NVIDIA's Triton wheel has no backend for Python $version." \
      "Use Python 3.11 to 3.13, or the Compose stack: see docs/triton.md." >&2
    exit 2
    ;;
esac

# The Python backend crashes on numpy 2, so it gets an environment of its own that has numpy 1
# and finds everything else in PYTHON's.
"$python" -m venv --without-pip "$folder"
packages=$folder/lib/python$version/site-packages
sed -n 's/^# triton-server: //p' "$(dirname "$0")/../../constraints.txt" > "$folder/requirements.txt"
"$python" -m pip install --quiet --no-deps --upgrade --target "$packages" --requirement "$folder/requirements.txt"
echo "import site; site.addsitedir('$(ask 'get_path("purelib")')')" > "$packages/outer.pth"

server=$packages/pytriton/tritonserver
install -m 755 "$server/python_backend_stubs/$version/triton_python_backend_stub" "$server/backends/python/"
chmod +x "$server/bin/tritonserver"

cat > "$folder/bin/tritonserver" <<LAUNCHER
#!/bin/sh
export PATH="$folder/bin:\$PATH"
export LD_LIBRARY_PATH="$(ask 'get_config_var("LIBDIR")')\${LD_LIBRARY_PATH:+:\$LD_LIBRARY_PATH}"
exec "$server/bin/tritonserver" --backend-directory="$server/backends" "\$@"
LAUNCHER
chmod +x "$folder/bin/tritonserver"
