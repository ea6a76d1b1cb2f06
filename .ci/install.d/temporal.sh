# Temporal's development server.
if [ ! -x "$TOOLCRIB_CI_CACHE/temporal/bin/temporal" ]; then
  micromamba create -q -y -p "$TOOLCRIB_CI_CACHE/temporal" --override-channels -c conda-forge temporalio-cli
fi
export PATH="$PATH:$TOOLCRIB_CI_CACHE/temporal/bin"
