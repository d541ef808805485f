from tests.support.client_contract import ClientContract


class TestOpenAIAndAnthropic(ClientContract):
    pass
