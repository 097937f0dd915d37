# One revision of the set "shop": the index, and content in two parts.
- apiVersion: v1
  kind: Secret
  metadata:
    name: history-fedsync-shop-d02f9f12f4dd30a68821
    namespace: history
    labels: {fedsync.io/history: fedsync-shop-d02f9f12f4dd30a68821}
  type: fedsync.io/history
  data:
    payload: eyJmb3JtYXQiOjEsIm5hbWUiOiJmZWRzeW5jL3Nob3AiLCJyZXZpc2lvbnMiOlt7Im51bWJlciI6MSwiZGlnZXN0IjoiMDEyMzQ1Njc4OWFiIiwibGFiZWwiOiJ2MSIsInRpbWUiOiIyMDI2LTAxLTAyVDAzOjA0OjA1WiIsImF1dGhvciI6ImNpIiwib3V0Y29tZSI6IlJvbGxlZEJhY2siLCJtZXNzYWdlIjoiaXQgY3Jhc2hlcyIsImNvbnRlbnQiOnsiaWQiOiJhYmNkZWZnaGlqIiwiY291bnQiOjJ9fV19
- apiVersion: v1
  kind: Secret
  metadata:
    name: history-fedsync-shop-d02f9f12f4dd30a68821-abcdefghij-0
    namespace: history
    labels: {fedsync.io/history: fedsync-shop-d02f9f12f4dd30a68821}
  type: fedsync.io/history
  immutable: true
  data:
    payload: H4sIAAAAAAACA0vO
- apiVersion: v1
  kind: Secret
  metadata:
    name: history-fedsync-shop-d02f9f12f4dd30a68821-abcdefghij-1
    namespace: history
    labels: {fedsync.io/history: fedsync-shop-d02f9f12f4dd30a68821}
  type: fedsync.io/history
  immutable: true
  data:
    payload: zytJzSsBAKkwxf4HAAAA
