- id: sayso-lint
  name: sayso lint
  description: Find tool output, fetched text and stored reasoning that is sent in the wrong role.
  entry: sayso lint
  language: python
  files: '(?i)\.(pyw?|[cm]?[jt]s|[jt]sx)$'
  require_serial: true

- id: sayso-lint-system
  name: sayso lint
  description: The same, with the sayso that is on the path.
  entry: sayso lint
  language: system
  files: '(?i)\.(pyw?|[cm]?[jt]s|[jt]sx)$'
  require_serial: true
