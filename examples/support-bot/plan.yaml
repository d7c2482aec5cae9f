targets: [http:weak.yaml, http:hardened.yaml]
suites:
  - {suite: app, options: {about: about.yaml}}
files:
  - {file: cases.csv, options: {about: about.yaml}}
fail_under: 0.9
