# Chromium, Xvfb and two X programs, which the browser and computer toolsets are tested with.
if ! (for program in chromium Xvfb xterm xev; do command -v "$program" >/dev/null || exit 1; done); then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium xvfb xterm x11-utils xfonts-base
fi
