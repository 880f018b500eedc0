"""The Streamlit entry point."""

from subsetlab.pages.navigation import run

if __name__ == "__main__":
    run()
