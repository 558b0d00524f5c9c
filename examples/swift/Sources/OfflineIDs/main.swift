// Prints IDs as an app would use them: it stocks up while the service is there, and goes on without it.
//
//     snowmint serve &
//     scripts/build-swift
//     scripts/swift run --package-path examples/swift OfflineIDs http://127.0.0.1:7480 ids.pool
//
// Stop the service, or kill this program and start it again: no ID comes twice.

import Foundation
import Snowmint

func note(_ text: String) {
    FileHandle.standardError.write(Data("\(text)\n".utf8))
}

let arguments = CommandLine.arguments
guard arguments.count == 3, let service = URL(string: arguments[1]) else {
    note("usage: OfflineIDs SERVICE_URL POOL_FILE, with a token in SNOWMINT_TOKEN if the service needs one")
    exit(2)
}

do {
    let token = ProcessInfo.processInfo.environment["SNOWMINT_TOKEN"]
    let pool = try Pool(service: service, path: URL(filePath: arguments[2]), token: token)

    do {
        try await pool.fillAsync(50_000)
    } catch SnowmintError.registryUnavailable {
        note("offline, with \(pool.remaining) IDs in hand")
    }

    while true {
        let id = try await pool.nextAsync()
        FileHandle.standardOutput.write(Data("\(id)\n".utf8))
        try await Task.sleep(for: .milliseconds(10))
    }
} catch {
    note("error: \(error)")
    exit(1)
}
