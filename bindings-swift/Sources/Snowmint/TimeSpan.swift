/// A length of time in a setting: text such as `"250ms"`, a number of seconds, or `.milliseconds(250)`.
public struct TimeSpan: Hashable, Sendable {
    let text: String

    public init(_ text: String) {
        self.text = text
    }

    public init(_ duration: Duration) {
        let (seconds, attoseconds) = duration.components
        let nanoseconds = String(attoseconds.magnitude / 1_000_000_000)
        let fraction = String(repeating: "0", count: 9 - nanoseconds.count) + nanoseconds
        text = "\(duration < .zero ? "-" : "")\(seconds.magnitude).\(fraction)s"
    }

    public static func seconds(_ seconds: Double) -> TimeSpan {
        // `Duration` traps on what it can't hold. As text, the core refuses it with a clear error.
        guard let nanoseconds = Int64(exactly: (seconds * 1e9).rounded()) else { return TimeSpan("\(seconds)s") }
        return TimeSpan(Duration.nanoseconds(nanoseconds))
    }

    public static func milliseconds(_ milliseconds: Int) -> TimeSpan {
        TimeSpan("\(milliseconds)ms")
    }
}

extension TimeSpan: ExpressibleByStringLiteral, ExpressibleByIntegerLiteral, ExpressibleByFloatLiteral {
    public init(stringLiteral text: String) { self.text = text }
    public init(integerLiteral seconds: Int) { self.text = "\(seconds)s" }
    public init(floatLiteral seconds: Double) { self = .seconds(seconds) }
}
