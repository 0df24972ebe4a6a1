#!/bin/sh
# Unpacks Debian's Slurm into a folder, for the tests. Installing it would enable its services.
set -eu

folder=$1
[ ! -d "$folder" ] || exit 0
rm -rf "$folder.part"
mkdir -p "$folder.part"
(
  cd "$folder.part"
  echo "Unpacking Slurm into $folder"
  fetch() { apt-get download -qq slurmctld slurmd slurm-client slurm-wlm-basic-plugins; }
  fetch || { apt-get update -qq && fetch; }
  for package in *.deb; do dpkg-deb --extract "$package" . && rm "$package"; done
)
mv "$folder.part" "$folder"
