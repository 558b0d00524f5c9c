// swift-tools-version: 6.0

import PackageDescription

let package = Package(
    name: "OfflineIDs",
    platforms: [.macOS(.v13)],
    dependencies: [.package(path: "../../bindings-swift")],
    targets: [
        .executableTarget(name: "OfflineIDs", dependencies: [.product(name: "Snowmint", package: "bindings-swift")])
    ]
)
