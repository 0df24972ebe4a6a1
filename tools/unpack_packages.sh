#!/bin/sh
# Unpacks the named Debian packages into a folder, for the tests: unpack_packages.sh FOLDER NAME...
# Installing them would enable their services.
set -eu

folder=$1
shift
[ ! -d "$folder" ] || exit 0
rm -rf "$folder.part"
mkdir -p "$folder.part"
(
  cd "$folder.part"
  echo "Unpacking into $folder: $*"
  apt-get download -qq "$@" || { apt-get update -qq && apt-get download -qq "$@"; }
  for package in *.deb; do dpkg-deb --extract "$package" . && rm "$package"; done
)
mv "$folder.part" "$folder"
