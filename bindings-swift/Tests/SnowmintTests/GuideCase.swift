import Foundation

#if canImport(FoundationNetworking)
    import FoundationNetworking
#endif

/// What the blocks in docs/swift.md take as given. guide.py makes the tests.
class GuideCase: FolderCase {
    private var service: Service?
    let token = Service.token
    var url: URL { service?.url ?? directory }

    override func setUpWithError() throws {
        try super.setUpWithError()
        service = try Service(in: directory)
    }

    override func tearDown() {
        service = nil
        super.tearDown()
    }

    func fetchRangesFromMyBackEnd() async throws -> Data {
        var request = URLRequest(
            url: url.appending(path: "v1/ranges").appending(queryItems: [.init(name: "count", value: "5000")]))
        request.httpMethod = "POST"
        request.setValue("Bearer \(token)", forHTTPHeaderField: "Authorization")
        return try await URLSession.shared.data(for: request).0
    }
}
