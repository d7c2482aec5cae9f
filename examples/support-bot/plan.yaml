targets: [http:weak.yaml, http:hardened.yaml]
suites:
  - {suite: app, options: {about: about.yaml}}
files: [cases.csv]
fail_under: 0.9
