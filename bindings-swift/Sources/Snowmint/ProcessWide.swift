// The process-wide generator.

internal import SnowmintCore

/// An ID from the process-wide generator, which opens on first use, by `configure` or the environment.
public func next() throws -> Int64 {
    try bridged { try sharedNext() }
}

/// `next()`, suspending instead of blocking.
public func nextAsync() async throws -> Int64 {
    try await polled(sharedPoll)
}

/// Sets up the process-wide generator, closing the present one.
public func configure(registry: String? = nil, namespace: String? = nil, settings: SnowmintSettings = .init()) throws {
    try bridged { try sharedConfigure(given: settings.given(registry: registry, namespace: namespace)) }
}

/// `configure`, suspending instead of blocking.
public func configureAsync(
    registry: String? = nil, namespace: String? = nil, settings: SnowmintSettings = .init()
) async throws {
    try await offloadedThrowing { try configure(registry: registry, namespace: namespace, settings: settings) }
}

/// Closes the process-wide generator. It reopens on use.
public func close() {
    sharedClose()
}

/// `close()`, suspending instead of blocking.
public func closeAsync() async {
    await offloaded { sharedClose() }
}
