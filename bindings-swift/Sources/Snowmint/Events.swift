internal import SnowmintCore

/// Something worth logging, such as a failed refill or a damaged file.
public struct SnowmintEvent: Hashable, Sendable {
    public enum Level: Sendable {
        case info, warning, error
    }

    public let level: Level
    public let message: String
}

/// Sends events to `handler`, which may be called on any thread. With `nil` they go to stderr, as at first.
public func onEvent(_ handler: (@Sendable (SnowmintEvent) -> Void)?) {
    setListener(listener: handler.map(Forwarder.init))
}

private final class Forwarder: Listener {
    private let handler: @Sendable (SnowmintEvent) -> Void

    init(handler: @escaping @Sendable (SnowmintEvent) -> Void) {
        self.handler = handler
    }

    func hear(level: String, message: String) {
        handler(SnowmintEvent(level: ["ERROR": .error, "WARN": .warning][level] ?? .info, message: message))
    }
}
