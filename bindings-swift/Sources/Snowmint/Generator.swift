import Foundation
internal import SnowmintCore

/// Mints increasing IDs that are unique among all who share its registry. Tasks and threads can share one.
///
/// It closes when the last reference to it goes.
public final class Generator: Sendable {
    private let core: CoreGenerator

    /// Opens a generator, waiting until it holds its workers.
    public init(settings: SnowmintSettings) throws {
        core = try bridged { try CoreGenerator(given: settings.given()) }
    }

    /// Opens a generator. `SnowmintSettings` describes the arguments.
    public convenience init(
        registry: String? = nil,
        namespace: String? = nil,
        worker: SnowmintSettings.Worker? = nil,
        lanes: Int? = nil,
        maxWait: TimeSpan? = nil,
        onClockBack: SnowmintSettings.OnClockBack? = nil,
        maxLag: TimeSpan? = nil,
        openTimeout: TimeSpan? = nil,
        registryTimeout: TimeSpan? = nil,
        maxClockSkew: TimeSpan? = nil,
        spread: Bool? = nil,
        layout: String? = nil,
        epoch: Date? = nil,
        tick: TimeSpan? = nil,
        workerRange: ClosedRange<Int>? = nil,
        region: String? = nil,
        maxWindow: TimeSpan? = nil,
        reclaim: SnowmintSettings.Reclaim? = nil,
        above: Int64? = nil
    ) throws {
        try self.init(
            settings: SnowmintSettings(
                registry: registry, namespace: namespace, worker: worker, lanes: lanes, maxWait: maxWait,
                onClockBack: onClockBack, maxLag: maxLag, openTimeout: openTimeout,
                registryTimeout: registryTimeout, maxClockSkew: maxClockSkew, spread: spread, layout: layout,
                epoch: epoch, tick: tick, workerRange: workerRange, region: region, maxWindow: maxWindow,
                reclaim: reclaim, above: above))
    }

    private init(core: CoreGenerator) {
        self.core = core
    }

    /// Opens a generator without blocking the calling task's thread.
    public static func open(
        registry: String? = nil, namespace: String? = nil, settings: SnowmintSettings = .init()
    ) async throws -> Generator {
        let given = try settings.given(registry: registry, namespace: namespace)
        return try await offloadedThrowing { Generator(core: try bridged { try CoreGenerator(given: given) }) }
    }

    /// The next ID. It may wait briefly for the clock or the registry.
    public func next() throws -> Int64 {
        try bridged { try core.next() }
    }

    /// The next ID, or `nil` where `next()` would wait.
    public func tryNext() throws -> Int64? {
        try bridged { try core.tryNext() }
    }

    /// `next()`, suspending instead of blocking.
    public func nextAsync() async throws -> Int64 {
        try await polled(core.poll)
    }

    /// `count` increasing IDs, 10 million at most.
    public func nextBatch(_ count: Int) throws -> [Int64] {
        unpacked(try bridged { try core.nextBatch(count: Int64(count)) })
    }

    /// `nextBatch(_:)`, suspending instead of blocking.
    public func nextBatchAsync(_ count: Int) async throws -> [Int64] {
        try await offloadedThrowing { try self.nextBatch(count) }
    }

    /// The fields of an ID, by this generator's layout.
    public func decode(_ id: Int64) throws -> DecodedID {
        try decode(String(id))
    }

    /// The fields of a decimal ID, by this generator's layout.
    public func decode(_ id: String) throws -> DecodedID {
        DecodedID(try bridged { try core.decode(id: id) })
    }

    /// The smallest and largest ID of a time range, by this generator's layout. Both ends are included.
    public func bounds(from start: Date, to end: Date) throws -> IDBounds {
        IDBounds(try bridged { try core.bounds(fromMs: unixMs(start), toMs: unixMs(end)) })
    }

    /// How the generator is doing. It never waits.
    public func status() -> Status {
        Status(core.status())
    }

    /// The status as Prometheus text.
    public func metrics() -> String {
        core.metrics()
    }

    /// Stops minting, and releases the workers. Later calls throw `closed`.
    public func close() {
        core.close()
    }

    /// `close()`, suspending instead of blocking.
    public func closeAsync() async {
        await offloaded { self.close() }
    }
}

extension Generator {
    /// Whether a generator can mint.
    public enum State: String, Sendable {
        /// It follows the clock.
        case ok
        /// The registry is down, and it mints from what it had reserved.
        case coasting
        /// It can't mint.
        case stopped
    }

    /// A generator's state and counts.
    public struct Status: Hashable, Sendable {
        public let state: State
        /// The workers that it holds.
        public let workers: [Int]
        /// When its reservation ends.
        public let reservedUntil: Date?
        /// How late its timestamps are, while it coasts.
        public let lag: Duration
        /// When the layout runs out of time.
        public let layoutEndsAt: Date?
        public let issued: UInt64
        public let sequenceWaits: UInt64
        public let clockRegressions: UInt64
        public let failedRenewals: UInt64
        public let restoresSeen: UInt64

        init(_ report: Report) {
            state = State(rawValue: report.state) ?? .stopped
            workers = report.workers.map(Int.init(clamping:))
            reservedUntil = report.reservedUntilMs.map(date(unixMs:))
            lag = .seconds(report.lag)
            layoutEndsAt = report.layoutEndsAtMs.map(date(unixMs:))
            issued = report.issued
            sequenceWaits = report.sequenceWaits
            clockRegressions = report.clockRegressions
            failedRenewals = report.failedRenewals
            restoresSeen = report.restoresSeen
        }
    }
}
