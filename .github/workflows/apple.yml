name: Apple

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  xcframework:
    runs-on: macos-15
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - name: Test pools and the Swift package on macOS
        run: scripts/test swift
      - name: Build the XCFramework
        run: scripts/build-xcframework
      - name: Build the package for iOS and the simulator
        working-directory: bindings-swift
        run: |
          xcodebuild build -scheme Snowmint -destination 'generic/platform=iOS' CODE_SIGNING_ALLOWED=NO
          xcodebuild build -scheme Snowmint -destination 'generic/platform=iOS Simulator' CODE_SIGNING_ALLOWED=NO
      - uses: actions/upload-artifact@v4
        with:
          name: snowmint-swift
          if-no-files-found: error
          path: |
            bindings-swift/Package.swift
            bindings-swift/Sources
            bindings-swift/Tests
            bindings-swift/Generated
