import Foundation
import Snowmint
import XCTest

final class PoolTests: FolderCase {
    func testManyTasksShareTwoPoolsOnOneFile() async throws {
        let service = try Service(in: directory)
        let app = try Pool(service: service.url, path: file, token: Service.token, size: 4000, timeout: 60)
        let share = try await Pool.open(services: [service.url], path: file, token: Service.token, timeout: 60)
        let lists = try await fromTasks(16, each: 1500) { task in
            task < 4 ? try app.next() : try await (task < 10 ? app : share).nextAsync()
        }
        XCTAssertEqual(Set(lists.joined()).count, 24_000)
        XCTAssertEqual(try decode(lists[0][0]).createdAt.timeIntervalSinceNow, 0, accuracy: 600)
        service.program.kill()
    }

    func testFailsOverThenWorksOfflineUntilItIsEmpty() async throws {
        let (dead, live) = (try Service(in: directory), try Service(in: directory))
        dead.program.kill()
        let pool = try Pool(services: [dead.url, live.url], token: Service.token, size: 10, timeout: 30)
        let filled = try await pool.fillAsync(1000)
        live.program.kill()
        XCTAssertEqual([filled, pool.remaining], [1000, 1000])
        XCTAssertEqual(Set(try (0..<1000).map { _ in try pool.next() }).count, 1000)
        XCTAssertNil(try pool.tryNext())
        do {
            XCTFail("it gave \(try await pool.nextAsync())")
        } catch SnowmintError.poolEmpty(let details) {
            XCTAssert(details.message.contains(live.url.absoluteString), details.message)
            XCTAssertNotNil(details.retryAfter)
        }
    }

    func testRangesAddedByTheApp() async throws {
        let range = reply(first: 653_247_040_368_672_769, count: 2)
        let pool = try Pool(path: file)
        XCTAssertEqual(try pool.add(range), 2)
        XCTAssertEqual(try pool.next(), 653_247_040_368_672_769)
        await pool.closeAsync()
        assertThrows(SnowmintError.closed, "closed", pool.next)

        let reopened = try Pool(path: file)
        let added = try await reopened.addAsync(Data(range.utf8))
        XCTAssertEqual(added, 0)
        XCTAssertEqual(try eventually("an ID", reopened.tryNext), 653_247_040_368_672_770)
        assertThrows(SnowmintError.poolEmpty, "no IDs left", reopened.next)
        assertThrows(SnowmintError.invalidConfig, "JSON") { try reopened.add(Data([0xff, 0])) }
        assertThrows(SnowmintError.namespaceMismatch, "theirs") {
            try reopened.add(reply(first: 1, count: 1, namespace: "theirs"))
        }
    }

    func testAWaitingTaskCanBeCancelled() async throws {
        let service = try Service(in: directory)
        service.program.freeze()
        let pool = try Pool(service: service.url, token: Service.token, timeout: 60)
        let waiting = Task { try await pool.nextAsync() }
        try await Task.sleep(for: .milliseconds(50))
        waiting.cancel()
        let result = await waiting.result
        XCTAssertThrowsError(try result.get()) { XCTAssert($0 is CancellationError, "\($0)") }
        service.program.kill()
    }

    func testADamagedFileIsReportedToTheHandler() throws {
        let heard = expectation(description: "an event")
        onEvent { if $0.level == .error && $0.message.contains("set aside") { heard.fulfill() } }
        defer { onEvent(nil) }
        try Data("SNOWPOOL".utf8).write(to: file)
        assertThrows(SnowmintError.poolEmpty, "set aside") { try Pool(path: file).next() }
        wait(for: [heard], timeout: 30)
    }

    #if canImport(Darwin)
        func testTheFileIsExcludedFromBackupsAfterEachWrite() throws {
            let pool = try Pool(path: file)
            try pool.add(reply(first: 1, count: 100))
            _ = try pool.next()
            XCTAssertEqual(try file.resourceValues(forKeys: [.isExcludedFromBackupKey]).isExcludedFromBackup, true)
        }
    #endif

    /// scripts/test builds the example first.
    func testTheExampleOutlivesItsServiceAndItsOwnDeaths() throws {
        let service = try Service(in: directory)
        var ids: [Substring] = []
        for run in 0..<5 {
            let example = try Program(
                checkout.appending(path: "examples/swift/.build/debug/OfflineIDs"),
                [service.url.absoluteString, file.path], environment: ["SNOWMINT_TOKEN": Service.token], in: directory)
            func waitForMore() throws {
                let goal = example.output.split(separator: "\n").count + 25
                try eventually("IDs, but: \(example.log)") {
                    example.output.split(separator: "\n").dropFirst(goal).first
                }
            }
            try waitForMore()
            if run == 0 {
                service.program.kill()
                try waitForMore()
            }
            example.kill()
            XCTAssertEqual(example.log.contains("offline, with"), run > 0, example.log)
            ids += example.output.split(separator: "\n")
        }
        XCTAssertGreaterThan(ids.count, 150)
        XCTAssertEqual(Set(ids.compactMap { Int64($0) }).count, ids.count)
    }
}
