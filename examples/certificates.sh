#!/usr/bin/env bash
# Creates a certificate authority and all certificates for a trial federation, in a new folder.
# In a real federation, each party creates its own key and sends the authority only a signing request.
set -euo pipefail
if (($# < 3)); then
  echo "usage: $0 FOLDER COORDINATOR_HOST PARTY..." >&2
  exit 2
fi
mkdir -m 700 -- "$1"
cd -- "$1"

# issue FILE_STEM COMMON_NAME [OPTION OF openssl req...]
issue() {
  openssl req -x509 -days 365 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc \
    -keyout "./$1.key" -out "./$1.pem" -utf8 -subj "/CN=$2" "${@:3}" 2>openssl.log ||
    { cat openssl.log >&2 && exit 1; }
  rm openssl.log
}

issue authority "Ringway trial authority" -addext keyUsage=keyCertSign
signed=(-CA authority.pem -CAkey authority.key -addext basicConstraints=CA:FALSE)
kind=DNS
[[ $2 =~ ^[0-9.]+$|: ]] && kind=IP
issue coordinator coordinator "${signed[@]}" -addext extendedKeyUsage=serverAuth \
  -addext "subjectAltName=$kind:$2"
for party in "${@:3}"; do
  issue "$party" "$party" "${signed[@]}" -addext extendedKeyUsage=clientAuth
done
